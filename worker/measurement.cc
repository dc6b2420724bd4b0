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

// Without those that the model makes by itself, as the baseline shows.
std::vector<v1::ModuleChange> ChangesByBackend(const v1::PrepareReply& candidate,
                                               const v1::PrepareReply& baseline) {
  std::vector<v1::ModuleChange> changes;
  for (const v1::ModuleChange& change : candidate.module_changes()) {
    if (std::ranges::none_of(baseline.module_changes(), [&](const v1::ModuleChange& own) {
          return own.name() == change.name() && own.change() == change.change();
        })) {
      changes.push_back(change);
    }
  }
  return changes;
}

}  // namespace

Measurement::Measurement(const v1::JobSpec& spec, const v1::Device& device, bool sequential,
                         JobWorkspace& workspace, const ReferenceCache& references,
                         AttemptFeed& feed, v1::Result& result)
    : spec_(spec),
      sequential_(sequential),
      // A GPU goes on working while its process is stopped.
      slicing_(spec.slicing() && device.kind() == kCpu),
      workspace_(workspace),
      feed_(feed),
      result_(result),
      checker_(workspace, references, spec),
      rule_(spec.precision(), spec.max_seconds(), sequential),
      monitor_(device) {}

absl::Status Measurement::Run() {
  do {
    ABSL_RETURN_IF_ERROR(sequential_ ? MeasureOneAfterTheOther() : MeasureTogether());
  } while (!rule_.JobIsDone());
  Conclude();
  return absl::OkStatus();
}

void Measurement::AddPair(v1::PairSamples pair, double seconds) {
  feed_.AddSamples(pair);
  rule_.AddPair(pair, seconds);
  pairs_.push_back(std::move(pair));
  feed_.SetActivity(
      absl::StrFormat("timing, ±%.1f%% so far", 100 * rule_.estimator().RelativeHalfWidth()));
}

absl::Status Measurement::MeasureTogether() {
  const Stopwatch setting_up;
  ABSL_ASSIGN_OR_RETURN(const ReadySubject baseline, Start(Side::kBaseline));
  ABSL_ASSIGN_OR_RETURN(const ReadySubject candidate, Start(Side::kCandidate));
  if (first_pair() && slicing_) {
    ABSL_ASSIGN_OR_RETURN(slicing_, MaySlice(baseline, candidate));
  }
  ABSL_RETURN_IF_ERROR(JudgeFirstCall(candidate.first_call));

  if (first_pair()) workspace_.Announce("timing");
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
  slicing_ = !pair.sliced_baseline_seconds().empty();

  ABSL_RETURN_IF_ERROR(Debrief(Side::kBaseline, baseline, timed_baseline).status());
  ABSL_ASSIGN_OR_RETURN(const auto late, Debrief(Side::kCandidate, candidate, timed_candidate));
  ABSL_RETURN_IF_ERROR(JudgeLateOutputs(late));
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
  if (!first_pair()) std::ranges::shuffle(order, random_);
  v1::PairSamples pair;
  double seconds = 0;
  CallOutputs first_call;
  Checker::LateOutputs late;
  for (const Side side : order) {
    const Stopwatch setting_up;
    ABSL_ASSIGN_OR_RETURN(const ReadySubject subject, Start(side));
    if (first_pair()) workspace_.Announce("timing");
    ABSL_ASSIGN_OR_RETURN(TimedSide timed, WarmUp(side, subject));
    monitor_.BeginTiming({subject.process->pid()});
    ABSL_RETURN_IF_ERROR(TimeAlone(timed, side, rule_, 2 * setting_up.Seconds(), pair));
    monitor_.EndTiming();
    seconds += timed.seconds();
    ABSL_ASSIGN_OR_RETURN(const auto outputs, Debrief(side, subject, timed));
    if (side == Side::kCandidate)
      std::tie(first_call, late) = std::tie(subject.first_call, outputs);
  }
  // Only now, as a reference needs the device to itself too.
  ABSL_RETURN_IF_ERROR(JudgeFirstCall(first_call));
  ABSL_RETURN_IF_ERROR(JudgeLateOutputs(late));
  AddPair(std::move(pair), seconds);
  return absl::OkStatus();
}

absl::StatusOr<ReadySubject> Measurement::Start(Side side) {
  const Role role = side == Side::kBaseline ? Role::kBaseline : Role::kCandidate;
  ABSL_ASSIGN_OR_RETURN(ReadySubject subject, workspace_.Start(role, first_pair()));
  if (side == Side::kBaseline && first_pair()) {
    checker_.SetBaseline(subject);
    baseline_prepared_ = subject.prepared;
    if (subject.loaded.has_batch_size()) result_.set_batch_size(subject.loaded.batch_size());
  } else if (side == Side::kBaseline) {
    RemoveTree(subject.first_call.file);
  } else if (first_pair()) {
    NoteFirstCandidate(subject);
  } else {
    warm_first_calls_.push_back(subject.prepared.first_call_seconds());
  }
  return subject;
}

void Measurement::NoteFirstCandidate(const ReadySubject& candidate) {
  compiles_ = candidate.prepared.compiles();
  result_.set_first_call_seconds(candidate.prepared.first_call_seconds());
  const auto& conditions = candidate.loaded.conditions();
  result_.mutable_conditions()->insert(conditions.begin(), conditions.end());
  const auto changes = ChangesByBackend(candidate.prepared, baseline_prepared_);
  if (changes.empty()) return;
  Warn("module_changed",
       absl::StrFormat("preparing the backend changed its module: %s %s%s", changes[0].name(),
                       changes[0].change(), changes.size() > 1 ? ", among other changes" : ""));
}

absl::StatusOr<TimedSide> Measurement::WarmUp(Side side, const ReadySubject& subject) {
  TimedSide timed([this, &process = *subject.process](std::string_view phase, uint32_t calls) {
    return workspace_.Time(process, phase, calls);
  });
  const double steady_seconds = first_pair() ? 0 : Quantile(call_seconds_[side], 0.9);
  ABSL_RETURN_IF_ERROR(timed.WarmUp(std::max(1.0, spec_.max_seconds() / 10), steady_seconds));
  return timed;
}

absl::StatusOr<Checker::LateOutputs> Measurement::Debrief(Side side, const ReadySubject& subject,
                                                          const TimedSide& timed) {
  std::ranges::copy(timed.call_seconds(), std::back_inserter(call_seconds_[side]));
  const std::string_view name = NameOf(side);
  if (timed.unsteady()) {
    Warn("unsteady", absl::StrFormat("the %s was still getting faster when warm-up ended", name));
  }
  if (timed.compiled_while_timed()) {
    Warn("recompiled", absl::StrFormat("the %s compiled again while it was being timed", name));
  }
  v1::InspectReply inspected;
  if (first_pair()) {
    v1::InspectRequest request;
    request.set_measure_memory(true);
    ABSL_ASSIGN_OR_RETURN(inspected, workspace_.Inspect(*subject.process, request));
  }
  if (!inspected.fallback().empty()) {
    Warn("ran_eager",
         absl::StrFormat("the %s ran as eager, wholly or in part: %s", name, inspected.fallback()));
  }
  if (side == Side::kCandidate) {
    if (inspected.has_graphs()) result_.set_graphs(inspected.graphs());
    if (inspected.has_graph_breaks()) result_.set_graph_breaks(inspected.graph_breaks());
    if (inspected.has_recompiles()) result_.set_recompiles(inspected.recompiles());
    if (inspected.has_peak_memory_bytes()) {
      result_.set_peak_memory_bytes(inspected.peak_memory_bytes());
    }
    return checker_.CollectLateOutputs(*subject.process);
  }
  if (inspected.has_peak_memory_bytes()) {
    result_.set_baseline_peak_memory_bytes(inspected.peak_memory_bytes());
  }
  if (first_pair()) {
    ABSL_ASSIGN_OR_RETURN(const bool repeatable, checker_.LearnLateOutputs(*subject.process));
    if (!repeatable) {
      Warn("unrepeatable",
           "the baseline does not repeat its own answer, so only first calls were checked");
    }
  }
  return Checker::LateOutputs();
}

absl::Status Measurement::JudgeFirstCall(const CallOutputs& outputs) {
  ABSL_ASSIGN_OR_RETURN(const v1::Accuracy accuracy, checker_.JudgeFirstCall(outputs));
  if (accuracy.verdict() == v1::VERDICT_FAIL) return Reject(accuracy, "check");
  if (first_pair()) *result_.mutable_accuracy() = accuracy;
  if (accuracy.verdict() == v1::VERDICT_UNVERIFIABLE) Warn("unverifiable", accuracy.explanation());
  return absl::OkStatus();
}

absl::Status Measurement::JudgeLateOutputs(const Checker::LateOutputs& outputs) {
  ABSL_ASSIGN_OR_RETURN(const auto wrong, checker_.JudgeLateOutputs(outputs));
  return wrong ? Reject(*wrong, "timing") : absl::OkStatus();
}

absl::Status Measurement::Reject(const v1::Accuracy& accuracy, std::string_view phase) {
  *result_.mutable_accuracy() = accuracy;
  v1::Error error = ResultOfError(v1::ERROR_KIND_ACCURACY, accuracy.explanation()).error();
  error.set_side(NameOf(Side::kCandidate));
  error.set_phase(phase);
  return JobError(error);
}

void Measurement::Conclude() {
  *result_.mutable_speedup() = rule_.estimator().Estimate();
  *result_.mutable_timing() = rule_.Summary();
  *result_.mutable_latency_ms() = LatencyOf(call_seconds_[Side::kCandidate]);
  *result_.mutable_baseline_latency_ms() = LatencyOf(call_seconds_[Side::kBaseline]);
  const auto without_the_call = [&](double first_call_seconds) {
    return std::max(first_call_seconds - result_.latency_ms().median() / 1000, 0.0);
  };
  if (compiles_) result_.set_compile_seconds(without_the_call(result_.first_call_seconds()));
  if (compiles_ && !warm_first_calls_.empty()) {
    result_.set_warm_compile_seconds(without_the_call(Median(warm_first_calls_)));
  }

  if (!rule_.PrecisionReached()) {
    Warn("imprecise",
         absl::StrFormat(
             "the budget (max_seconds: %g) ran out at ±%.2g%%, with %s; ±%.2g%% was asked",
             spec_.max_seconds(), 100 * rule_.estimator().RelativeHalfWidth(),
             Counted(pairs_.size(), "pair"), 100 * spec_.precision()));
  }
  for (const auto& warnings : {SampleWarnings(pairs_), monitor_.Warnings()}) {
    result_.mutable_warnings()->Add(warnings.begin(), warnings.end());
  }
}

void Measurement::Warn(std::string_view kind, std::string_view message) {
  if (!HasWarning(result_, kind)) *result_.add_warnings() = MakeWarning(kind, message);
}

}  // namespace tandem
