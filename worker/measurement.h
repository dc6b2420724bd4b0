#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/random/random.h"
#include "absl/status/status.h"
#include "core/speedup.h"
#include "worker/attempt_feed.h"
#include "worker/checker.h"
#include "worker/device_monitor.h"
#include "worker/findings.h"
#include "worker/job_workspace.h"
#include "worker/turn_taking.h"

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
  // One side's timings, over all pairs.
  struct Calls {
    std::vector<double> seconds;
    std::vector<double> first_token_seconds;
    // Warm-up may end once a call is this fast.
    double steady_seconds = 0;
  };

  absl::Status MeasureTogether();
  absl::Status MeasureOneAfterTheOther();
  absl::Status TimeTogether(const ReadySubject& baseline, const ReadySubject& candidate,
                            const Stopwatch& setting_up);
  void AddPair(v1::PairSamples pair, double seconds);

  // Whether slices would cost both sides the same: they run alike code, and only while let run.
  absl::StatusOr<bool> MaySlice(const ReadySubject& baseline, const ReadySubject& candidate);

  absl::StatusOr<ReadySubject> Start(Side side);
  absl::Status Inspect(Side side, Subject& subject, const v1::InspectRequest& request);
  absl::StatusOr<TimedSide> WarmUp(Side side, const ReadySubject& subject);
  void NoteTimed(Side side, const TimedSide& timed);
  // What is asked of a subject once it has been timed. Only a candidate has late outputs.
  absl::StatusOr<Checker::LateOutputs> Debrief(Side side, const ReadySubject& subject);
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
  bool checks_;
  bool times_;
  bool slicing_;
  Checker checker_;
  StoppingRule rule_;
  DeviceMonitor monitor_;
  absl::BitGen random_;
  bool first_pair_ = true;
  bool done_ = false;
  std::vector<v1::PairSamples> pairs_;
  std::map<Side, Calls> calls_;
  bool compiles_ = false;
  uint32_t later_tokens_ = 0;
  std::vector<double> warm_first_calls_;
};

}  // namespace tandem
