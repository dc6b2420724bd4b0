#include "worker/measurement.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "base/digest.h"
#include "core/statistics.h"
#include "core/text.h"
#include "core/timing_guards.h"
#include "core/vocabulary.h"
#include "worker/job_error.h"

namespace tandem {
namespace {

v1::Generation GenerationOf(const v1::Latency& latency,
                            const std::vector<double>& first_token_seconds, uint32_t later_tokens) {
  v1::Generation generation;
  generation.set_first_token_ms(1000 * Median(first_token_seconds));
  const double decoding_ms = latency.median() - generation.first_token_ms();
  if (decoding_ms > 0) generation.set_tokens_per_second(1000.0 * later_tokens / decoding_ms);
  return generation;
}

}  // namespace

Measurement::Measurement(const Bench& bench, Findings& findings, v1::Result& result)
    : spec_(bench.spec),
      bench_(bench),
      workspace_(bench.workspace),
      findings_(findings),
      result_(result),
      checks_(Measures(spec_, kAccuracy)),
      times_(Measures(spec_, kPerformance)),
      // A GPU goes on working while its process is stopped.
      slicing_(times_ && spec_.slicing() && bench.probe.device().device.kind() == kCpu),
      checker_(workspace_, bench.references, spec_),
      rule_(spec_.precision(), spec_.max_seconds(), bench.sequential),
      monitor_(bench.probe) {}

absl::Status Measurement::MeasurePair() {
  ABSL_RETURN_IF_ERROR(bench_.sequential ? MeasureOneAfterTheOther() : MeasureTogether());
  first_pair_ = false;
  done_ = !times_ || rule_.JobIsDone();
  if (done_ && times_) ConcludeTiming();
  return absl::OkStatus();
}

void Measurement::AddPair(v1::PairSamples pair, double seconds) {
  pair.set_shape(workspace_.shape());
  bench_.feed.AddSamples(pair);
  rule_.AddPair(pair, seconds);
  pairs_.push_back(std::move(pair));
  bench_.feed.SetActivity(
      absl::StrFormat("timing, ±%.1f%% so far", 100 * rule_.estimator().RelativeHalfWidth()));
}

absl::Status Measurement::MeasureTogether() {
  const Stopwatch setting_up;
  ABSL_ASSIGN_OR_RETURN(const ReadySubject baseline, Start(Side::kBaseline));
  ABSL_ASSIGN_OR_RETURN(const ReadySubject candidate, Start(Side::kCandidate));
  if (first_pair_ && slicing_) {
    ABSL_ASSIGN_OR_RETURN(slicing_, MaySlice(baseline, candidate));
  }
  const absl::Status judged = JudgeFirstCall(candidate.first_call, baseline.process.get());
  if (!judged.ok() && result_.accuracy().has_passing_tolerance()) {
    // The job has failed already, whatever becomes of these calls.
    AllowForLateOutputs(baseline, candidate).IgnoreError();
  }
  ABSL_RETURN_IF_ERROR(judged);
  if (times_) {
    ABSL_RETURN_IF_ERROR(TimeTogether(baseline, candidate, setting_up));
  }
  ABSL_RETURN_IF_ERROR(Debrief(Side::kBaseline, baseline).status());
  ABSL_ASSIGN_OR_RETURN(const auto late, Debrief(Side::kCandidate, candidate));
  return JudgeLateOutputs(late);
}

absl::Status Measurement::AllowForLateOutputs(const ReadySubject& baseline,
                                              const ReadySubject& candidate) {
  if (first_pair_) {
    ABSL_RETURN_IF_ERROR(checker_.LearnLateOutputs(*baseline.process).status());
  }
  ABSL_ASSIGN_OR_RETURN(const auto late, checker_.CollectLateOutputs(*candidate.process));
  return WidenPassingTolerance(late);
}

absl::Status Measurement::WidenPassingTolerance(const Checker::LateOutputs& late) {
  ABSL_ASSIGN_OR_RETURN(const auto wrong, checker_.JudgeLateOutputs(late, result_.accuracy()));
  if (wrong) *result_.mutable_accuracy() = *wrong;
  return absl::OkStatus();
}

absl::Status Measurement::TimeTogether(const ReadySubject& baseline, const ReadySubject& candidate,
                                       const Stopwatch& setting_up) {
  if (first_pair_) workspace_.Announce("timing");
  ABSL_ASSIGN_OR_RETURN(TimedSide timed_baseline, WarmUp(Side::kBaseline, baseline));
  ABSL_ASSIGN_OR_RETURN(TimedSide timed_candidate, WarmUp(Side::kCandidate, candidate));
  const auto slicer = [&](bool candidate_first, uint32_t calls) {
    std::array subjects = {baseline.process.get(), candidate.process.get()};
    if (candidate_first) std::ranges::reverse(subjects);
    monitor_.IgnoreWaiting();
    auto replies = workspace_.TimeInSlices(subjects, calls);
    monitor_.CountWaiting();
    if (candidate_first && replies.ok()) std::ranges::reverse(*replies);
    return replies;
  };
  TurnTaking turns(timed_baseline, timed_candidate, rule_, setting_up.Seconds(), random_);
  monitor_.BeginTiming({baseline.process->pid(), candidate.process->pid()});
  ABSL_ASSIGN_OR_RETURN(v1::PairSamples pair, slicing_ ? turns.InSlices(slicer) : turns.InWholeSamples());
  monitor_.EndTiming();
  slicing_ = IsSliced(pair);
  NoteTimed(Side::kBaseline, timed_baseline);
  NoteTimed(Side::kCandidate, timed_candidate);
  AddPair(std::move(pair), timed_baseline.seconds() + timed_candidate.seconds());
  return absl::OkStatus();
}

absl::StatusOr<bool> Measurement::MaySlice(const ReadySubject& baseline,
                                           const ReadySubject& candidate) {
  // Other kernels would round differently, so outputs that are equal to the bit show the same ones.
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

absl::Status Measurement::MeasureOneAfterTheOther() {
  std::array order = {Side::kBaseline, Side::kCandidate};
  // The first baseline makes the weights and the expected outputs.
  if (!first_pair_) std::ranges::shuffle(order, random_);
  v1::PairSamples pair;
  double seconds = 0;
  CallOutputs first_call;
  Checker::LateOutputs late;
  for (const Side side : order) {
    const Stopwatch setting_up;
    ABSL_ASSIGN_OR_RETURN(const ReadySubject subject, Start(side));
    if (times_) {
      if (first_pair_) workspace_.Announce("timing");
      ABSL_ASSIGN_OR_RETURN(TimedSide timed, WarmUp(side, subject));
      monitor_.BeginTiming({subject.process->pid()});
      ABSL_RETURN_IF_ERROR(TimeAlone(timed, side, rule_, 2 * setting_up.Seconds(), pair));
      monitor_.EndTiming();
      seconds += timed.seconds();
      NoteTimed(side, timed);
    }
    ABSL_ASSIGN_OR_RETURN(const auto outputs, Debrief(side, subject));
    if (side == Side::kCandidate)
      std::tie(first_call, late) = std::tie(subject.first_call, outputs);
  }
  if (times_) AddPair(std::move(pair), seconds);
  // Only now, as a reference needs the device to itself too.
  const absl::Status judged = JudgeFirstCall(first_call, nullptr);
  if (!judged.ok() && result_.accuracy().has_passing_tolerance()) {
    WidenPassingTolerance(late).IgnoreError();
  }
  ABSL_RETURN_IF_ERROR(judged);
  return JudgeLateOutputs(late);
}

absl::StatusOr<ReadySubject> Measurement::Start(Side side) {
  const bool is_baseline = side == Side::kBaseline;
  const SubjectRole role = is_baseline ? SubjectRole::kBaseline : SubjectRole::kCandidate;
  ABSL_ASSIGN_OR_RETURN(ReadySubject subject, workspace_.Load(role, first_pair_));
  if (first_pair_) findings_.NoteLoaded(subject.loaded);
  const absl::Status prepared = workspace_.Prepare(role, first_pair_, subject);
  if (prepared.ok() && first_pair_) findings_.NotePrepared(side, subject.prepared);
  // Already now, so that a job that fails has what its compiler did.
  const bool raised = ErrorOf(prepared).kind() == v1::ERROR_KIND_EXCEPTION;
  if (first_pair_ && !is_baseline && (subject.prepared.compiles() || raised)) {
    absl::Status inspected = Inspect(side, *subject.process, {});
    if (prepared.ok() && !inspected.ok()) return inspected;
  }
  ABSL_RETURN_IF_ERROR(prepared);

  if (is_baseline && first_pair_) {
    checker_.SetBaseline(subject);
    later_tokens_ = subject.loaded.later_tokens();
  } else if (is_baseline) {
    RemoveTree(subject.first_call.file);
  } else if (first_pair_) {
    compiles_ = subject.prepared.compiles();
  } else {
    warm_first_calls_.push_back(subject.prepared.first_call_seconds());
  }
  return subject;
}

absl::Status Measurement::Inspect(Side side, Subject& subject, const v1::InspectRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const v1::InspectReply reply, workspace_.Inspect(subject, request));
  findings_.NoteInspected(side, reply);
  if (reply.has_peak()) bench_.peak = reply.peak();
  return absl::OkStatus();
}

absl::StatusOr<TimedSide> Measurement::WarmUp(Side side, const ReadySubject& subject) {
  TimedSide timed([this, &process = *subject.process](std::string_view phase, uint32_t calls) {
    return workspace_.Time(process, phase, calls);
  });
  ABSL_RETURN_IF_ERROR(
      timed.WarmUp(std::max(1.0, spec_.max_seconds() / 10), calls_[side].steady_seconds));
  return timed;
}

void Measurement::NoteTimed(Side side, const TimedSide& timed) {
  Calls& calls = calls_[side];
  std::ranges::copy(timed.call_seconds(), std::back_inserter(calls.seconds));
  std::ranges::copy(timed.first_token_seconds(), std::back_inserter(calls.first_token_seconds));
  calls.steady_seconds = Quantile(calls.seconds, 0.9);
  const std::string_view name = NameOf(side);
  if (timed.unsteady()) {
    findings_.Warn("unsteady",
                   absl::StrFormat("the %s was still getting faster when warm-up ended", name));
  }
  if (timed.compiled_while_timed()) {
    findings_.Warn("recompiled",
                   absl::StrFormat("the %s compiled again while it was being timed", name));
  }
}

absl::StatusOr<Checker::LateOutputs> Measurement::Debrief(Side side, const ReadySubject& subject) {
  if (first_pair_) {
    v1::InspectRequest request;
    request.set_measure_memory(true);
    request.set_measure_peak(times_ && subject.loaded.has_work() &&
                             bench_.peak.ByteSizeLong() == 0);
    if (spec_.profile()) {
      const std::string& shape = workspace_.shape();
      const fs::path folder = workspace_.files().Profiles();
      ABSL_RETURN_IF_ERROR(MakeFolders(folder));
      request.set_profile_file(
          folder / absl::StrCat(NameOf(side), IsSweep(spec_) ? "-" + shape : "", ".json"));
    }
    ABSL_RETURN_IF_ERROR(Inspect(side, *subject.process, request));
  }
  if (!checks_) return Checker::LateOutputs();
  if (side == Side::kCandidate) return checker_.CollectLateOutputs(*subject.process);
  if (first_pair_) {
    ABSL_ASSIGN_OR_RETURN(const bool repeatable, checker_.LearnLateOutputs(*subject.process));
    if (!repeatable) {
      findings_.Warn(
          "unrepeatable",
          "the baseline does not repeat its own answer, so only first calls were checked");
    }
  }
  return Checker::LateOutputs();
}

absl::Status Measurement::JudgeFirstCall(const CallOutputs& outputs, Subject* baseline) {
  if (!checks_) {
    RemoveTree(outputs.file);
    if (times_) findings_.Warn("unchecked", "the batch's measures leave out accuracy");
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const v1::Accuracy accuracy, checker_.JudgeFirstCall(outputs, baseline));
  if (accuracy.verdict() == v1::VERDICT_FAIL) return Reject(accuracy, "check");
  if (first_pair_ || accuracy.verdict() != v1::VERDICT_PASS) *result_.mutable_accuracy() = accuracy;
  if (accuracy.verdict() == v1::VERDICT_UNVERIFIABLE) {
    findings_.Warn("unverifiable", accuracy.explanation());
  }
  return absl::OkStatus();
}

absl::Status Measurement::JudgeLateOutputs(const Checker::LateOutputs& outputs) {
  if (!times_ && outputs.same_inputs) SetCompileSeconds(outputs.same_inputs->seconds);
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

void Measurement::ConcludeTiming() {
  const Calls& candidate = calls_[Side::kCandidate];
  const Calls& baseline = calls_[Side::kBaseline];
  *result_.mutable_speedup() = rule_.estimator().Estimate();
  *result_.mutable_timing() = rule_.Summary();
  *result_.mutable_latency_ms() = LatencyOf(candidate.seconds);
  *result_.mutable_baseline_latency_ms() = LatencyOf(baseline.seconds);
  SetCompileSeconds(result_.latency_ms().median() / 1000);
  if (!candidate.first_token_seconds.empty() && !baseline.first_token_seconds.empty()) {
    *result_.mutable_generation() =
        GenerationOf(result_.latency_ms(), candidate.first_token_seconds, later_tokens_);
    *result_.mutable_baseline_generation() =
        GenerationOf(result_.baseline_latency_ms(), baseline.first_token_seconds, later_tokens_);
  }

  if (!rule_.PrecisionReached()) {
    findings_.Warn(
        "imprecise",
        absl::StrFormat(
            "the budget (max_seconds: %g) ran out at ±%.2g%%, with %s; ±%.2g%% was asked",
            spec_.max_seconds(), 100 * rule_.estimator().RelativeHalfWidth(),
            Counted(pairs_.size(), "pair"), 100 * spec_.precision()));
  }
  for (const auto& warnings : {SampleWarnings(pairs_), monitor_.Warnings()}) {
    result_.mutable_warnings()->Add(warnings.begin(), warnings.end());
  }
}

}  // namespace tandem
