#include "worker/job/measurement.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/random/distributions.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/ids.h"
#include "core/batch/vocabulary.h"
#include "core/batch/workload_keys.h"
#include "core/text/text.h"
#include "core/timing/statistics.h"
#include "worker/job/job_error.h"

namespace tandem {
namespace {

constexpr size_t kBaseline = static_cast<size_t>(Side::kBaseline);
constexpr size_t kCandidate = static_cast<size_t>(Side::kCandidate);

SubjectRole RoleOf(Side side) {
  return side == Side::kBaseline ? SubjectRole::kBaseline : SubjectRole::kCandidate;
}

bool IsBuiltInBackend(const v1::Backend& backend) {
  constexpr std::array kNames = {"eager",        "dynamo_eager", "aot_eager",   "inductor*",
                                 "aot_inductor", "export",       "torchscript", "libtorch_*"};
  return backend.artifact().empty() && std::ranges::any_of(kNames, [&](const char* glob) {
           return GlobMatches(glob, backend.backend());
         });
}

bool CanBeProfiled(const v1::JobSpec& spec) {
  return !IsSweep(spec) && !IsNative(spec.baseline().backend()) &&
         !IsNative(spec.candidate().backend());
}

bool IsBaselinesRefusalOfTimedCall(const absl::Status& status) {
  const v1::Error error = ErrorOf(status);
  return IsRefusal(status) && error.side() == NameOf(Side::kBaseline) &&
         (error.phase() == "warmup" || error.phase() == "timing");
}

// Assumes that the candidate needs as much memory as the baseline: a trial costs a compilation.
absl::Status CheckRoomForCandidate(const v1::DeviceMemory& baseline) {
  if (baseline.peak_bytes() <= baseline.free_bytes()) return absl::OkStatus();
  return MarkAsContention(JobError(
      v1::ERROR_KIND_OUT_OF_MEMORY,
      absl::StrFormat("the baseline needs %d MiB of the GPU, and only %d MiB are free beside it",
                      baseline.peak_bytes() >> 20U, baseline.free_bytes() >> 20U)));
}

}  // namespace

Measurement::Measurement(const CaseContext& context, ResultRecorder& recorder, v1::Result& result)
    : spec_(context.spec),
      context_(context),
      workspace_(context.workspace),
      recorder_(recorder),
      result_(result),
      on_gpu_(context.device_reader.device().device.kind() != kCpu),
      checks_(Measures(spec_, kAccuracy)),
      times_(Measures(spec_, kPerformance) ||
             (Measures(spec_, kBreakdown) && CanBeProfiled(spec_))),
      checks_timed_calls_(checks_),
      // A GPU cannot be sliced: it goes on working while its process is stopped.
      slicing_(times_ && spec_.slicing() && !on_gpu_ &&
               SameWorkload(spec_.baseline(), spec_.candidate())),
      // Generation cannot be pipelined: it waits for the device within each call.
      pipelines_(on_gpu_ && !IsSweep(spec_) && spec_.mode() != "generation"),
      checker_(workspace_, context.references, spec_),
      timed_checker_(checker_),
      expected_(ExpectedSource::For(spec_, workspace_, checker_, context.sequential)),
      timings_(spec_, context.sequential, !on_gpu_),
      monitor_(context.device_reader) {
  if (Measures(spec_, kBreakdown)) profiler_.emplace(workspace_, on_gpu_);
  draw_.set_new_inputs(checks_);
  draw_.set_index(TimedSide::kFirstTimedIndex);
}

absl::Status Measurement::MeasurePair() {
  constexpr uint32_t kMaxSeed = 1U << 30U;
  draw_.set_seed(absl::Uniform(absl::IntervalClosed, random_, 1U, kMaxSeed));
  if (profiler_ && !CanBeProfiled(spec_)) {
    ABSL_RETURN_IF_ERROR(GiveUpBreakdown(
        JobError(v1::ERROR_KIND_UNSUPPORTED, "sweeps and native backends have no breakdown")));
  }
  if (first_pair_) {
    ABSL_RETURN_IF_ERROR(expected_->BeforeSidesStart());
  }
  const absl::Status status = context_.sequential ? MeasureSequentially() : MeasureTogether();
  if (draw_.new_inputs() && IsBaselinesRefusalOfTimedCall(status)) {
    // Drop this pair. The next pair replaces it, and uses the user's own inputs.
    draw_.set_new_inputs(false);
    fixed_inputs_ = absl::StrCat("the model refused other input values: ", status.message());
    workspace_.ReleaseSubjects();
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(status);
  first_pair_ = false;
  done_ = !times_ || (timings_.rule().JobIsDone() && (!profiler_ || profiler_->HasEnoughPairs()));
  if (done_ && times_) ConcludeTiming();
  return absl::OkStatus();
}

absl::Status Measurement::Profile(std::span<const ProfiledSide> sides) {
  if (!profiler_) return absl::OkStatus();
  const Stopwatch profiling;
  const absl::Status status = profiler_->Profile(sides, plan_);
  if (!Measures(spec_, kPerformance)) profiling_seconds_ += profiling.Seconds();
  return ErrorOf(status).kind() == v1::ERROR_KIND_UNSUPPORTED ? GiveUpBreakdown(status) : status;
}

absl::Status Measurement::GiveUpBreakdown(absl::Status reason) {
  if (spec_.measures_size() == 1) return reason;
  recorder_.Warn("unavailable", reason.message());
  profiler_.reset();
  return absl::OkStatus();
}

TurnTaking Measurement::TakeTurns(double setup_seconds) {
  // A job that only wants a breakdown times each pair briefly, and leaves the time to the profile.
  return {plan_, timings_.rule(), Measures(spec_, kPerformance) ? setup_seconds : 0, random_};
}

void Measurement::AddPair(v1::PairSamples pair, const TimedPair& timed, double setup_seconds) {
  pair.set_shape(workspace_.shape());
  context_.feed.AddSamples(pair);
  // The first pair's compiling and long warm-up are no part of the budget.
  timings_.AddPair(std::move(pair), timed,
                   (first_pair_ ? 0 : setup_seconds) + std::exchange(profiling_seconds_, 0) +
                       timed[kBaseline].seconds() + timed[kCandidate].seconds());
  if (first_pair_) return;
  context_.feed.SetActivity(absl::StrFormat("timing, ±%.1f%% so far",
                                            100 * timings_.rule().estimator().RelativeHalfWidth()));
}

absl::Status Measurement::MeasureTogether() {
  const Stopwatch setting_up;
  ABSL_ASSIGN_OR_RETURN(const ReadySubject baseline, Start(Side::kBaseline));
  if (first_pair_) {
    ABSL_RETURN_IF_ERROR(CheckRoomForCandidate(baseline.process->device_memory()));
  }
  ABSL_ASSIGN_OR_RETURN(const ReadySubject candidate, Start(Side::kCandidate));
  if (first_pair_ && slicing_) {
    ABSL_ASSIGN_OR_RETURN(slicing_, MaySlice(baseline, candidate));
  }
  const absl::Status judged = JudgeFirstCall(candidate.first_call, baseline.process.get());
  if (!judged.ok() && result_.accuracy().has_passing_tolerance()) {
    // Ignore errors in these calls: the job has already failed.
    AllowForLateOutputs(baseline, candidate).IgnoreError();
  }
  ABSL_RETURN_IF_ERROR(judged);
  const LiveSubjects subjects = {baseline.process.get(), candidate.process.get()};
  TimedPair timed = {TimedSideOf(subjects[kBaseline]), TimedSideOf(subjects[kCandidate])};
  if (times_) {
    ABSL_RETURN_IF_ERROR(TimeTogether(baseline, candidate, timed, setting_up));
  }
  ABSL_RETURN_IF_ERROR(InspectAndCheckAgain(Side::kBaseline, baseline).status());
  ABSL_ASSIGN_OR_RETURN(const auto late, InspectAndCheckAgain(Side::kCandidate, candidate));
  ABSL_RETURN_IF_ERROR(JudgeLateOutputs(late));
  return JudgeTimedCalls(timed, subjects);
}

absl::Status Measurement::AllowForLateOutputs(const ReadySubject& baseline,
                                              const ReadySubject& candidate) {
  ABSL_RETURN_IF_ERROR(expected_->LearnLateOutputs(*baseline.process));
  ABSL_ASSIGN_OR_RETURN(const auto late,
                        checker_.CollectLateOutputs(*candidate.process, /*other_inputs=*/true));
  return WidenPassingTolerance(late);
}

absl::Status Measurement::WidenPassingTolerance(const AccuracyChecker::LateOutputs& late) {
  ABSL_ASSIGN_OR_RETURN(const auto wrong, checker_.JudgeLateOutputs(late, result_.accuracy()));
  if (wrong) *result_.mutable_accuracy() = *wrong;
  return absl::OkStatus();
}

absl::Status Measurement::TimeTogether(const ReadySubject& baseline, const ReadySubject& candidate,
                                       TimedPair& timed, const Stopwatch& setting_up) {
  ABSL_RETURN_IF_ERROR(WarmUp(std::array{&timed[kBaseline], &timed[kCandidate]}));
  const auto slicer = [&](bool candidate_first, const v1::TimeRequest& request) {
    std::array subjects = {baseline.process.get(), candidate.process.get()};
    if (candidate_first) std::ranges::reverse(subjects);
    monitor_.IgnoreWaiting();
    auto samples = workspace_.TimeInSlices(subjects, request);
    monitor_.CountWaiting();
    if (candidate_first && samples.ok()) std::ranges::reverse(*samples);
    return samples;
  };
  const double setup_seconds = setting_up.Seconds();
  TurnTaking turns = TakeTurns(setup_seconds);
  monitor_.BeginTiming({baseline.process->pid(), candidate.process->pid()});
  ABSL_ASSIGN_OR_RETURN(v1::PairSamples pair,
                        slicing_ ? turns.InSlices(timed[kBaseline], timed[kCandidate], slicer)
                                 : turns.InWholeSamples(timed[kBaseline], timed[kCandidate]));
  std::array order = {Side::kBaseline, Side::kCandidate};
  std::ranges::shuffle(order, random_);
  ABSL_RETURN_IF_ERROR(TimeSustainedLoad(order, timed, turns, pair));
  monitor_.EndTiming();
  slicing_ = IsSliced(pair);
  ABSL_RETURN_IF_ERROR(Profile(
      std::array{ProfiledSide{Side::kBaseline, baseline.process.get(), &timed[kBaseline]},
                 ProfiledSide{Side::kCandidate, candidate.process.get(), &timed[kCandidate]}}));
  AddPair(std::move(pair), timed, setup_seconds);
  return absl::OkStatus();
}

absl::Status Measurement::TimeSustainedLoad(std::span<const Side> sides, TimedPair& timed,
                                            TurnTaking& turns, v1::PairSamples& pair) {
  const auto timed_side = [&](Side side) -> TimedSide& { return timed[static_cast<size_t>(side)]; };
  if (first_pair_ && on_gpu_ && !IsSweep(spec_)) {
    // An H100 reports its power as the mean of the last second.
    const absl::Duration length = absl::Seconds(std::min(spec_.max_seconds() / 4, 1.0));
    for (const Side side : sides) {
      const auto load = [&] { return timed_side(side).WarmUp(plan_.calls_per_sample).status(); };
      ABSL_ASSIGN_OR_RETURN(*(side == Side::kBaseline ? result_.mutable_baseline_device_load()
                                                      : result_.mutable_device_load()),
                            monitor_.ReadUnderLoad(length, load));
    }
  }
  // Take two rounds, in which each side goes first once.
  std::vector<Side> order(sides.begin(), sides.end());
  order.insert(order.end(), sides.rbegin(), sides.rend());
  for (const Side side : order) {
    if (!pipelines_) break;
    // Writing new inputs is timed here, which is worthwhile only for a backend that may skip work.
    if (IsBuiltInBackend(spec_.candidate().backend())) timed_side(side).DropDraw();
    absl::StatusOr<v1::PairSamples> longer = turns.AddPipelinedSample(timed_side(side), side);
    pipelines_ = ErrorOf(longer.status()).kind() != v1::ERROR_KIND_UNSUPPORTED;
    if (!pipelines_) break;
    ABSL_ASSIGN_OR_RETURN(pair, std::move(longer));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Measurement::MaySlice(const ReadySubject& baseline,
                                           const ReadySubject& candidate) {
  // Different kernels round differently, so bitwise equal outputs imply the same kernels.
  if (spec_.baseline().backend().backend() != spec_.candidate().backend().backend()) {
    ABSL_ASSIGN_OR_RETURN(const std::string expected, DigestOfFile(baseline.first_call.file));
    ABSL_ASSIGN_OR_RETURN(const std::string actual, DigestOfFile(candidate.first_call.file));
    if (actual != expected) return false;
  }
  v1::InspectRequest request;
  request.set_check_pausable(true);
  for (const ReadySubject* subject : {&baseline, &candidate}) {
    ABSL_ASSIGN_OR_RETURN(const v1::InspectReply reply,
                          workspace_.Inspect(*subject->process, request));
    if (!reply.pausable()) return false;
  }
  return true;
}

absl::Status Measurement::MeasureSequentially() {
  std::array order = {Side::kBaseline, Side::kCandidate};
  // The first baseline makes the weights and the expected outputs.
  if (!first_pair_) std::ranges::shuffle(order, random_);
  v1::PairSamples pair;
  double setup_seconds = 0;
  CallOutputs first_call;
  AccuracyChecker::LateOutputs late;
  Subject* live = nullptr;
  TimedPair timed = {TimedSideOf(live), TimedSideOf(live)};
  std::optional<TurnTaking> turns;
  for (const Side side : order) {
    const Stopwatch setting_up;
    ABSL_ASSIGN_OR_RETURN(const ReadySubject subject, Start(side));
    live = subject.process.get();
    if (TimedSide& alone = timed[static_cast<size_t>(side)]; times_) {
      ABSL_RETURN_IF_ERROR(WarmUp(std::array{&alone}));
      setup_seconds += setting_up.Seconds();
      if (!turns) turns.emplace(TakeTurns(2 * setup_seconds));
      monitor_.BeginTiming({live->pid()});
      ABSL_ASSIGN_OR_RETURN(pair, turns->Alone(alone, side));
      ABSL_RETURN_IF_ERROR(TimeSustainedLoad({&side, 1}, timed, *turns, pair));
      monitor_.EndTiming();
      ABSL_RETURN_IF_ERROR(Profile(std::array{ProfiledSide{side, live, &alone}}));
    }
    ABSL_ASSIGN_OR_RETURN(const auto outputs, InspectAndCheckAgain(side, subject));
    if (side == Side::kCandidate)
      std::tie(first_call, late) = std::tie(subject.first_call, outputs);
  }
  if (times_) AddPair(std::move(pair), timed, setup_seconds);
  // Judge only after both sides have ended, as a reference also needs the whole device.
  const absl::Status judged = JudgeFirstCall(first_call, nullptr);
  if (!judged.ok() && result_.accuracy().has_passing_tolerance()) {
    WidenPassingTolerance(late).IgnoreError();
  }
  ABSL_RETURN_IF_ERROR(judged);
  ABSL_RETURN_IF_ERROR(JudgeLateOutputs(late));
  return JudgeTimedCalls(timed, {});
}

absl::StatusOr<ReadySubject> Measurement::Start(Side side) {
  const bool is_baseline = side == Side::kBaseline;
  if (!first_pair_) {
    ABSL_ASSIGN_OR_RETURN(ReadySubject later, workspace_.StartForTiming(RoleOf(side)));
    if (!is_baseline) warm_first_calls_.push_back(later.prepared.first_call_seconds());
    return later;
  }
  ABSL_ASSIGN_OR_RETURN(ReadySubject subject, workspace_.Load(RoleOf(side), /*first=*/true));
  recorder_.RecordLoad(subject.loaded);
  if (checks_ && !subject.loaded.unshared_tensors().empty()) {
    return JobError(v1::ERROR_KIND_ACCURACY,
                    "the sides have different parameters, buffers or inputs");
  }
  const absl::Status prepared = workspace_.Prepare(RoleOf(side), /*first=*/true, subject);
  if (prepared.ok()) recorder_.RecordPrepare(side, subject.prepared);
  // Inspect the candidate now, so that even a failed job has its compiler's diagnostics.
  const bool raised = ErrorOf(prepared).kind() == v1::ERROR_KIND_EXCEPTION;
  if (!is_baseline && (subject.prepared.compiles() || raised)) {
    absl::Status inspected = Inspect(side, *subject.process, {}).status();
    if (prepared.ok() && !inspected.ok()) return inspected;
  }
  ABSL_RETURN_IF_ERROR(prepared);

  if (!is_baseline) {
    compiles_ = subject.prepared.compiles();
    recorder_.RecordWorkload(spec_, subject);
    return subject;
  }
  ABSL_RETURN_IF_ERROR(expected_->LearnFirstCall(subject, result_));
  timings_.ExpectParts(subject.loaded);
  // The subject times each part itself, and cannot leave out a pause.
  if (!subject.loaded.parts().empty()) slicing_ = false;
  if (fixed_inputs_.empty()) fixed_inputs_ = subject.prepared.fixed_inputs();
  if (subject.prepared.compiles()) {
    baseline_first_call_seconds_ = subject.prepared.first_call_seconds();
  }
  return subject;
}

absl::StatusOr<v1::InspectReply> Measurement::Inspect(Side side, Subject& subject,
                                                      const v1::InspectRequest& request) {
  ABSL_ASSIGN_OR_RETURN(v1::InspectReply reply, workspace_.Inspect(subject, request));
  recorder_.RecordInspection(side, reply);
  if (reply.has_peak()) context_.peak = reply.peak();
  return reply;
}

TimedSide Measurement::TimedSideOf(Subject* const& subject) {
  return TimedSide(
      [this, &subject](std::string_view phase, const v1::TimeRequest& request) {
        return workspace_.Time(*subject, phase, request);
      },
      checks_timed_calls_ ? std::optional(draw_) : std::nullopt);
}

absl::Status Measurement::WarmUp(std::span<TimedSide* const> sides) {
  if (!first_pair_) {
    for (TimedSide* side : sides) ABSL_RETURN_IF_ERROR(WarmUpLaterSide(*side, plan_));
    return absl::OkStatus();
  }
  workspace_.Announce("timing");
  ABSL_ASSIGN_OR_RETURN(const TimingPlan plan, WarmUpFirstPair(sides, spec_.max_seconds(),
                                                               SampleLength::Of(spec_, on_gpu_)));
  if (plan.unsteady) recorder_.Warn("unsteady", "times were still changing when warm-up ended");
  // Checking between calls slows short calls by several percent, as it displaces their code and
  // data from the caches. That cost is worthwhile only for a backend that may skip work.
  constexpr double kShortCallSeconds = 0.001;
  if ((IsSweep(spec_) || plan.fastest_call_seconds < kShortCallSeconds) &&
      IsBuiltInBackend(spec_.candidate().backend())) {
    checks_timed_calls_ = false;
  }
  for (TimedSide* side : sides) {
    if (!checks_timed_calls_) side->DropDraw();
  }
  // Sides that run one after the other each make a plan.
  plan_ = Combine(plan_, plan);
  // Do not slice a side that stalls: a stall may be a wait, which continues while it is paused.
  if (plan_.stall_period > 0) slicing_ = false;
  context_.feed.Note(absl::StrFormat("warm-up takes %s, and a sample %s",
                                     Counted(plan_.warm_up_calls, "call"),
                                     Counted(plan_.calls_per_sample, "call")));
  return absl::OkStatus();
}

absl::StatusOr<AccuracyChecker::LateOutputs> Measurement::InspectAndCheckAgain(
    Side side, const ReadySubject& subject) {
  if (!first_pair_) {
    if (side == Side::kBaseline || !checks_) return AccuracyChecker::LateOutputs();
    return checker_.CollectLateOutputs(*subject.process, /*other_inputs=*/false);
  }
  v1::InspectRequest request;
  request.set_measure_memory(true);
  request.set_measure_peak(times_ && (profiler_ || subject.loaded.has_work()) &&
                           context_.peak.ByteSizeLong() == 0);
  if (spec_.profile()) {
    const std::string& shape = workspace_.shape();
    const fs::path folder = workspace_.files().Profiles();
    ABSL_RETURN_IF_ERROR(MakeFolders(folder));
    request.set_profile_file(
        folder / absl::StrCat(NameOf(side), IsSweep(spec_) ? "-" + shape : "", ".json"));
  }
  ABSL_ASSIGN_OR_RETURN(const v1::InspectReply inspected, Inspect(side, *subject.process, request));
  recorder_.RecordFallback(side, inspected);

  if (!checks_) return AccuracyChecker::LateOutputs();
  if (side == Side::kCandidate) {
    return checker_.CollectLateOutputs(*subject.process, /*other_inputs=*/true);
  }
  ABSL_RETURN_IF_ERROR(expected_->LearnLateOutputs(*subject.process));
  if (!checker_.baseline_repeats()) {
    recorder_.Warn("unrepeatable",
                   "the baseline does not repeat its own answer, so only first calls were checked");
  }
  return AccuracyChecker::LateOutputs();
}

absl::Status Measurement::JudgeTimedCalls(const TimedPair& timed, const LiveSubjects& subjects) {
  if (result_.accuracy().verdict() != v1::VERDICT_PASS || !checker_.baseline_repeats()) {
    return absl::OkStatus();
  }
  const auto repeat = [&](Side side,
                          const v1::CheckRequest& request) -> absl::StatusOr<CallOutputs> {
    if (Subject* live = subjects[static_cast<size_t>(side)])
      return workspace_.Check(*live, request);
    ABSL_ASSIGN_OR_RETURN(const ReadySubject fresh, workspace_.StartForTiming(RoleOf(side)));
    return workspace_.Check(*fresh.process, request);
  };
  ABSL_ASSIGN_OR_RETURN(const auto wrong, expected_->JudgeTimedCalls(
                                              timed_checker_, draw_, timed[kBaseline].summaries(),
                                              timed[kCandidate].summaries(), repeat));
  return wrong ? Reject(*wrong, "timing") : absl::OkStatus();
}

absl::Status Measurement::JudgeFirstCall(const CallOutputs& outputs, Subject* baseline) {
  if (!first_pair_) return absl::OkStatus();
  if (!checks_) {
    RemoveTree(outputs.file);
    if (Measures(spec_, kPerformance))
      recorder_.Warn("unchecked", "the batch's measures leave out accuracy");
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const v1::Accuracy accuracy, expected_->JudgeFirstCall(outputs, baseline));
  if (accuracy.verdict() == v1::VERDICT_FAIL) return Reject(accuracy, "check");
  *result_.mutable_accuracy() = accuracy;
  if (accuracy.verdict() == v1::VERDICT_UNVERIFIABLE) {
    recorder_.Warn("unverifiable", accuracy.explanation());
  }
  return times_ ? timed_checker_.LearnFrom(outputs.outputs) : absl::OkStatus();
}

absl::Status Measurement::JudgeLateOutputs(const AccuracyChecker::LateOutputs& outputs) {
  if (!times_ && !outputs.empty()) SetCompileSeconds(outputs.front().call.seconds);
  ABSL_ASSIGN_OR_RETURN(const auto wrong, checker_.JudgeLateOutputs(outputs, std::nullopt));
  return wrong ? Reject(*wrong, times_ ? "timing" : "check") : absl::OkStatus();
}

absl::Status Measurement::Reject(const v1::Accuracy& accuracy, std::string_view phase) {
  *result_.mutable_accuracy() = accuracy;
  v1::Error error = ResultOfError(v1::ERROR_KIND_ACCURACY, accuracy.explanation()).error();
  error.set_side(NameOf(Side::kCandidate));
  error.set_phase(phase);
  return JobError(error);
}

void Measurement::SetCompileSeconds(double call_seconds) {
  if (!compiles_) return;
  result_.set_compile_seconds(std::max(result_.first_call_seconds() - call_seconds, 0.0));
  if (warm_first_calls_.empty()) return;
  result_.set_warm_compile_seconds(std::max(Median(warm_first_calls_) - call_seconds, 0.0));
}

void Measurement::ConcludeBreakdown(const v1::Result& timed) {
  *result_.mutable_peak() = context_.peak;
  *result_.mutable_breakdown() = profiler_->Conclude(timed, context_.peak);
  const v1::Diagnostics& baseline = recorder_.baseline_diagnostics();
  if (baseline.has_graph_breaks() && result_.diagnostics().has_graph_breaks()) {
    CompareGraphBreaks(baseline.graph_breaks(), result_.diagnostics().graph_breaks(),
                       *result_.mutable_breakdown());
  }
}

void Measurement::ConcludeTiming() {
  // Without the measure `performance`, the timing only serves the breakdown.
  std::optional<v1::Result> unreported;
  v1::Result& timed = Measures(spec_, kPerformance) ? result_ : unreported.emplace(result_);
  timings_.Conclude(recorder_, timed);
  SetCompileSeconds(timed.latency_ms().median() / 1000);
  if (profiler_) ConcludeBreakdown(timed);
  if (unreported) return;
  result_.mutable_timing()->set_checked_calls(timed_checker_.checked_calls());
  if (compiles_ && result_.has_speedup()) {
    const double baseline_seconds =
        std::max(baseline_first_call_seconds_ - result_.baseline_latency_ms().median() / 1000, 0.0);
    const std::optional<uint64_t> calls =
        BreakEvenCalls(result_.compile_seconds() - baseline_seconds, result_.speedup(),
                       result_.baseline_latency_ms());
    if (calls) result_.set_break_even_calls(*calls);
  }
  if (fixed_inputs_.empty() && !timed_checker_.WouldNoticeCaching()) {
    fixed_inputs_ = "other input values change the outputs by little more than rounding does";
  }
  // Eager mode cannot cache an answer, so it needs no warning.
  if (timed_checker_.checked_calls() > 0 && !fixed_inputs_.empty() &&
      spec_.candidate().backend().backend() != "eager") {
    recorder_.Warn("caching_possible",
                   absl::StrCat("caching of outputs was not ruled out, as ", fixed_inputs_));
  }
  for (const v1::Warning& warning : monitor_.Warnings()) {
    recorder_.Warn(warning.kind(), warning.message());
  }
}

}  // namespace tandem
