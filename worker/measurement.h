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
#include "worker/job_workspace.h"
#include "worker/turn_taking.h"

namespace tandem {

// Checks and times a job in fresh pairs of subjects, until the stopping rule is content.
class Measurement {
 public:
  // `sequential`: no two subjects are alive at once. Findings go into `result` as they are made, so
  // that those before a failure are kept.
  Measurement(const v1::JobSpec& spec, const v1::Device& device, bool sequential,
              JobWorkspace& workspace, const ReferenceCache& references, AttemptFeed& feed,
              v1::Result& result);

  // A wrong answer is a JobError too.
  absl::Status Run();

 private:
  absl::Status MeasureTogether();
  absl::Status MeasureOneAfterTheOther();
  void AddPair(v1::PairSamples pair, double seconds);

  // Whether slices would cost both sides the same: they run alike code, and only while let run.
  absl::StatusOr<bool> MaySlice(const ReadySubject& baseline, const ReadySubject& candidate);

  absl::StatusOr<ReadySubject> Start(Side side);
  absl::StatusOr<TimedSide> WarmUp(Side side, const ReadySubject& subject);
  // What is asked of a subject once it has been timed. Only a candidate has late outputs.
  absl::StatusOr<Checker::LateOutputs> Debrief(Side side, const ReadySubject& subject,
                                               const TimedSide& timed);
  absl::Status JudgeFirstCall(const CallOutputs& outputs);
  absl::Status JudgeLateOutputs(const Checker::LateOutputs& outputs);
  absl::Status Reject(const v1::Accuracy& accuracy, std::string_view phase);

  void NoteFirstCandidate(const ReadySubject& candidate);
  void Conclude();
  // Once for each kind.
  void Warn(std::string_view kind, std::string_view message);

  bool first_pair() const { return pairs_.empty(); }

  const v1::JobSpec& spec_;
  bool sequential_;
  bool slicing_;
  JobWorkspace& workspace_;
  AttemptFeed& feed_;
  v1::Result& result_;
  Checker checker_;
  StoppingRule rule_;
  DeviceMonitor monitor_;
  absl::BitGen random_;
  std::vector<v1::PairSamples> pairs_;
  std::map<Side, std::vector<double>> call_seconds_;
  v1::PrepareReply baseline_prepared_;
  bool compiles_ = false;
  std::vector<double> warm_first_calls_;
};

}  // namespace tandem
