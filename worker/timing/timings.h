#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/batch/vocabulary.h"
#include "core/timing/parts.h"
#include "core/timing/speedup.h"
#include "core/timing/unclaimed_time.h"
#include "tandem/v1/job.pb.h"
#include "worker/job/result_recorder.h"
#include "worker/timing/timed_side.h"

namespace tandem {

// Collects the timings of a case's pairs, and turns them into the figures of its result.
class Timings {
 public:
  Timings(const v1::JobSpec& spec, bool sequential, bool on_cpu);

  // Call this before adding a pair. It takes the parts of a call from the baseline's reply.
  void ExpectParts(const v1::LoadReply& loaded);

  // `timed` is indexed by Side, and `seconds` count towards the job's budget.
  void AddPair(v1::PairSamples pair, const std::array<TimedSide, 2>& timed, double seconds);

  const StoppingRule& rule() const { return rule_; }

  // Sets the speedup, the latencies and the warnings about them.
  void Conclude(ResultRecorder& recorder, v1::Result& result) const;

 private:
  struct Calls {
    // A list for each process.
    std::vector<std::vector<double>> seconds;
    TimeUsed time_used;
    size_t launch_bound = 0;
    bool compiled_while_timed = false;
  };

  void AddSide(Side side, const TimedSide& timed);
  const Calls& CallsOf(Side side) const { return calls_[static_cast<size_t>(side)]; }
  // Returns the factor for the candidate's times that covers work done outside its timed calls.
  double ExtraTimeFactor(ResultRecorder& recorder) const;
  void ConcludeSpeedup(double factor, ResultRecorder& recorder, v1::Result& result) const;
  void WarnIfLaunchBound(ResultRecorder& recorder) const;
  void WarnIfDoubtful(ResultRecorder& recorder) const;

  const v1::JobSpec& spec_;
  bool on_cpu_;
  StoppingRule rule_;
  SpeedupEstimator pipelined_;
  PartTimings parts_;
  uint32_t later_tokens_ = 0;
  std::vector<v1::PairSamples> pairs_;
  std::array<Calls, 2> calls_;
};

}  // namespace tandem
