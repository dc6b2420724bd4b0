#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "absl/random/random.h"
#include "absl/status/status.h"
#include "core/timing/speedup.h"
#include "worker/accuracy/checker.h"
#include "worker/accuracy/timed_call_checker.h"
#include "worker/daemon/attempt_feed.h"
#include "worker/device/device_monitor.h"
#include "worker/job/findings.h"
#include "worker/job/job_workspace.h"
#include "worker/timing/timings.h"
#include "worker/timing/turn_taking.h"
#include "worker/timing/warm_up.h"

namespace tandem {

// What all of a job's cases are measured with.
struct Bench {
  const v1::JobSpec& spec;
  DeviceProbe& probe;
  // No two subjects are alive at once.
  bool sequential;
  JobWorkspace& workspace;
  const ReferenceCache& references;
  AttemptFeed& feed;
  // Empty until a sweep has measured it.
  v1::Peak& peak;
};

// Checks and times one case, or does either alone, in fresh pairs of subjects until the stopping
// rule is content.
class Measurement {
 public:
  // Findings go into `result` as they are made, so that those before a failure are kept.
  Measurement(const Bench& bench, Findings& findings, v1::Result& result);

  // A wrong answer is a JobError too.
  absl::Status MeasurePair();
  bool done() const { return done_; }

 private:
  // Each is indexed by Side.
  using TimedPair = std::array<TimedSide, 2>;
  using LiveSubjects = std::array<Subject*, 2>;

  absl::Status MeasureTogether();
  absl::Status MeasureOneAfterTheOther();
  absl::Status TimeTogether(const ReadySubject& baseline, const ReadySubject& candidate,
                            TimedPair& timed, const Stopwatch& setting_up);
  // What follows the rounds of a model on a GPU: pipelined samples, and readings under load.
  absl::Status TimeSustainedLoad(std::span<const Side> sides, TimedPair& timed, TurnTaking& turns,
                                 v1::PairSamples& pair);
  void AddPair(v1::PairSamples pair, const TimedPair& timed, double setup_seconds);

  // Whether slices would cost both sides the same: they run alike code, and only while let run.
  absl::StatusOr<bool> MaySlice(const ReadySubject& baseline, const ReadySubject& candidate);

  absl::StatusOr<ReadySubject> Start(Side side);
  absl::StatusOr<v1::InspectReply> Inspect(Side side, Subject& subject,
                                           const v1::InspectRequest& request);
  // A side whose calls go to `subject`, which need not exist yet.
  TimedSide TimedSideOf(Subject* const& subject);
  absl::Status WarmUp(std::span<TimedSide* const> sides);
  // What a subject is asked once it has been timed. Only a candidate has late outputs.
  absl::StatusOr<Checker::LateOutputs> InspectAndCheckAgain(Side side, const ReadySubject& subject);
  // A side whose subject is null gets a new one if a call must be repeated.
  absl::Status JudgeTimedCalls(const TimedPair& timed, const LiveSubjects& subjects);
  // Only the first pair has outputs of its first call.
  absl::Status JudgeFirstCall(const CallOutputs& outputs, Subject* baseline);
  absl::Status JudgeLateOutputs(const Checker::LateOutputs& outputs);
  // After a wrong first call: makes its passing tolerance one that the later checks would pass too.
  absl::Status AllowForLateOutputs(const ReadySubject& baseline, const ReadySubject& candidate);
  absl::Status WidenPassingTolerance(const Checker::LateOutputs& late);
  absl::Status Reject(const v1::Accuracy& accuracy, std::string_view phase);

  void ConcludeTiming();
  void SetCompileSeconds(double call_seconds);

  const v1::JobSpec& spec_;
  const Bench& bench_;
  JobWorkspace& workspace_;
  Findings& findings_;
  v1::Result& result_;
  bool on_gpu_;
  bool checks_;
  bool times_;
  bool checks_timed_calls_;
  bool slicing_;
  // False once a side has refused pipelined calls.
  bool pipelines_;
  Checker checker_;
  TimedCallChecker timed_checker_;
  Timings timings_;
  DeviceMonitor monitor_;
  absl::BitGen random_;
  bool first_pair_ = true;
  bool done_ = false;
  TimingPlan plan_;
  // Of the current pair's first timed call.
  v1::Draw draw_;
  // Why timed calls cannot get new input values, if they cannot.
  std::string fixed_inputs_;
  bool compiles_ = false;
  // If the baseline compiles too.
  double baseline_first_call_seconds_ = 0;
  uint32_t later_tokens_ = 0;
  std::vector<double> warm_first_calls_;
};

}  // namespace tandem
