#include "worker/timing/timings.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/batch/vocabulary.h"
#include "core/batch/workload_keys.h"
#include "core/text/text.h"
#include "core/timing/timing_guards.h"
#include "google/protobuf/util/message_differencer.h"

namespace tandem {
namespace {

PartTimings::Calls KeptCalls(const TimedSide& timed) {
  return {timed.kept().call_seconds.size(), timed.kept().part_seconds};
}

std::vector<std::vector<double>> Scaled(std::vector<std::vector<double>> lists, double factor) {
  for (std::vector<double>& list : lists) {
    for (double& value : list) value *= factor;
  }
  return lists;
}

// A program against itself has a speedup of 1, so only a batch that asks for it gets a narrow
// interval.
double PrecisionToStopAt(const v1::JobSpec& spec) {
  constexpr double kPrecisionOfOneProgram = 0.05;
  const bool is_one_program =
      google::protobuf::util::MessageDifferencer::Equals(spec.baseline(), spec.candidate());
  return is_one_program && spec.default_precision() && !spec.calibration() ? kPrecisionOfOneProgram
                                                                           : spec.precision();
}

}  // namespace

Timings::Timings(const v1::JobSpec& spec, bool sequential, bool on_cpu)
    : spec_(spec),
      on_cpu_(on_cpu),
      rule_(PrecisionToStopAt(spec), spec.max_seconds(), sequential,
            ComparesCallables(spec) ? 0 : StoppingRule::kMinPairSeconds) {}

void Timings::ExpectParts(const v1::LoadReply& loaded) {
  parts_ = PartTimings({loaded.parts().begin(), loaded.parts().end()});
  later_tokens_ = loaded.later_tokens();
}

void Timings::AddSide(Side side, const TimedSide& timed) {
  Calls& calls = calls_[static_cast<size_t>(side)];
  calls.seconds.push_back(timed.kept().call_seconds);
  std::ranges::copy(timed.time_used().unclaimed_seconds,
                    std::back_inserter(calls.time_used.unclaimed_seconds));
  calls.time_used.claimed_seconds += timed.time_used().claimed_seconds;
  calls.time_used.cpu_seconds += timed.time_used().cpu_seconds;
  calls.launch_bound += timed.kept().launch_bound_calls;
  calls.compiled_while_timed |= timed.compiled_while_timed();
}

void Timings::AddPair(v1::PairSamples pair, const std::array<TimedSide, 2>& timed, double seconds) {
  AddSide(Side::kBaseline, timed[0]);
  AddSide(Side::kCandidate, timed[1]);
  const double fault_share = std::hypot(timed[0].PageFaultShare(), timed[1].PageFaultShare());
  rule_.AddPair(pair, seconds, fault_share);
  parts_.AddPair({KeptCalls(timed[0]), KeptCalls(timed[1])}, pair.baseline_seconds_size(),
                 fault_share);
  if (const int rounds = pair.pipelined_baseline_seconds_size();
      rounds > 0 && rounds == pair.pipelined_candidate_seconds_size()) {
    v1::PairSamples pipelined;
    *pipelined.mutable_baseline_seconds() = pair.pipelined_baseline_seconds();
    *pipelined.mutable_candidate_seconds() = pair.pipelined_candidate_seconds();
    pipelined_.Add(pipelined, /*fault_share=*/0);
  }
  pairs_.push_back(std::move(pair));
}

double Timings::ExtraTimeFactor(ResultRecorder& recorder) const {
  const TimeUsed& baseline = CallsOf(Side::kBaseline).time_used;
  const TimeUsed& candidate = CallsOf(Side::kCandidate).time_used;
  std::vector<ExtraTime> extras;
  // The native runner is far quicker between calls than Python is.
  const bool only_baseline_is_native =
      IsNative(spec_.baseline().backend()) && !IsNative(spec_.candidate().backend());
  // Under CUDA graphs, an untimed forward pass comes before each timed backward pass.
  const bool may_run_forward = !on_cpu_ && IsSweep(spec_) && spec_.model().ends_with("_backward");
  if (!only_baseline_is_native && !may_run_forward) {
    extras.push_back(TimeOutsideCalls(baseline, candidate));
  }
  if (on_cpu_) extras.push_back(TimeOnOtherThreads(baseline, candidate, spec_.threads()));
  double factor = 1;
  for (const ExtraTime& extra : extras) {
    if (extra.reason.empty()) continue;
    factor *= extra.factor;
    recorder.Warn("extra_time", extra.reason + "; the extra time was added to its timings");
  }
  return factor;
}

void Timings::Conclude(ResultRecorder& recorder, v1::Result& result) const {
  const Calls& baseline = CallsOf(Side::kBaseline);
  const Calls& candidate = CallsOf(Side::kCandidate);
  const double factor = ExtraTimeFactor(recorder);
  *result.mutable_baseline_latency_ms() = LatencyOf(baseline.seconds);
  *result.mutable_latency_ms() = LatencyOf(Scaled(candidate.seconds, factor));
  if (pipelined_.pairs() == rule_.estimator().pairs()) {
    v1::Pipelined& pipelined = *result.mutable_pipelined();
    pipelined.set_baseline_ms(1000 * pipelined_.MeanSeconds(Side::kBaseline));
    pipelined.set_ms(1000 * factor * pipelined_.MeanSeconds(Side::kCandidate));
  }
  WarnIfLaunchBound(recorder);
  ConcludeSpeedup(factor, recorder, result);
  if (spec_.mode() == "generation") {
    parts_.ConcludeGeneration(later_tokens_, factor, result);
  } else {
    parts_.ConcludeStream(factor, result);
  }
}

void Timings::ConcludeSpeedup(double factor, ResultRecorder& recorder, v1::Result& result) const {
  v1::Timing& timing = *result.mutable_timing() = rule_.Summary();
  // Between two builds, falling back is a change like any other, and the ratio shows its cost.
  const bool same_program =
      spec_.baseline().backend().backend() == spec_.candidate().backend().backend() &&
      SameWorkload(spec_.baseline(), spec_.candidate());
  if (!result.fallback().empty() && !same_program) {
    timing.clear_lowest_pair_speedup();
    timing.clear_highest_pair_speedup();
    return;
  }
  *result.mutable_speedup() = Divided(rule_.estimator().Estimate(), factor);
  if (result.has_pipelined()) {
    *result.mutable_pipelined()->mutable_speedup() = Divided(pipelined_.Estimate(), factor);
  }
  timing.set_lowest_pair_speedup(timing.lowest_pair_speedup() / factor);
  timing.set_highest_pair_speedup(timing.highest_pair_speedup() / factor);
  WarnIfDoubtful(recorder);
}

void Timings::WarnIfLaunchBound(ResultRecorder& recorder) const {
  std::vector<std::string_view> sides;
  for (const Side side : {Side::kBaseline, Side::kCandidate}) {
    size_t calls = 0;
    for (const std::vector<double>& process : CallsOf(side).seconds) calls += process.size();
    if (2 * CallsOf(side).launch_bound > calls) sides.push_back(NameOf(side));
  }
  if (sides.empty()) return;
  recorder.Warn("launch_bound",
                absl::StrFormat("the GPU waited for the %s to launch its work, so the time is not "
                                "that of the kernels alone",
                                absl::StrJoin(sides, " and the ")));
}

void Timings::WarnIfDoubtful(ResultRecorder& recorder) const {
  for (const Side side : {Side::kBaseline, Side::kCandidate}) {
    if (!CallsOf(side).compiled_while_timed) continue;
    recorder.Warn("recompiled",
                  absl::StrFormat("the %s compiled again while it was being timed", NameOf(side)));
  }
  if (!rule_.PrecisionReached() && !spec_.default_precision()) {
    recorder.Warn(
        "imprecise",
        absl::StrFormat(
            "the budget (max_seconds: %g) ran out at ±%.2g%%, with %s; raise it to reach ±%.2g%%",
            spec_.max_seconds(), 100 * rule_.estimator().RelativeHalfWidth(),
            Counted(pairs_.size(), "pair"), 100 * spec_.precision()));
  }
  for (const v1::Warning& warning : SampleWarnings(pairs_)) {
    recorder.Warn(warning.kind(), warning.message());
  }
}

}  // namespace tandem
