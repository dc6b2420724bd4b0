#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/accuracy.h"
#include "worker/job_workspace.h"
#include "worker/reference_cache.h"

namespace tandem {

// Judges a job's candidates against its first baseline. A reference is run only when being close to
// the baseline does not settle the matter, and then once at most.
class Checker {
 public:
  // What a subject answers after it has been timed.
  struct LateOutputs {
    std::optional<CallOutputs> same_inputs;
    std::optional<CallOutputs> other_inputs;
  };

  Checker(JobWorkspace& workspace, const ReferenceCache& cache, const v1::JobSpec& spec)
      : workspace_(workspace), cache_(cache), spec_(spec) {}

  void SetBaseline(const ReadySubject& baseline);

  // Asks the timed baseline what late outputs should be. False if it does not repeat its own first
  // answer, in which case late outputs cannot be judged.
  absl::StatusOr<bool> LearnLateOutputs(Subject& baseline);

  absl::StatusOr<LateOutputs> CollectLateOutputs(Subject& candidate);

  // These two may start a subject. Each removes the files that it has judged.
  absl::StatusOr<v1::Accuracy> JudgeFirstCall(const CallOutputs& candidate);
  // Empty unless they are wrong.
  absl::StatusOr<std::optional<v1::Accuracy>> JudgeLateOutputs(const LateOutputs& candidate);

 private:
  struct Expected {
    std::optional<CallOutputs> baseline;
    // From the cache, or else from this job's own reference subject.
    std::optional<Outputs> reference;
    std::optional<CallOutputs> fresh_reference;
  };

  absl::StatusOr<v1::Accuracy> Judge(const CallOutputs& candidate, bool vary_inputs);
  absl::Status FindReference(const CallOutputs& baseline, bool vary_inputs);
  absl::Status RunReferenceOnce();
  absl::Status RunReference(Role role);
  Expected& ExpectedFor(bool vary_inputs) { return vary_inputs ? other_inputs_ : same_inputs_; }

  JobWorkspace& workspace_;
  const ReferenceCache& cache_;
  const v1::JobSpec& spec_;
  std::string fixture_digest_;
  Expected same_inputs_;
  Expected other_inputs_;
  bool repeatable_ = false;
  bool reference_ran_ = false;
  std::string reference_failure_;
};

}  // namespace tandem
