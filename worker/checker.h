#pragma once

#include <array>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/accuracy.h"
#include "worker/job_workspace.h"
#include "worker/reference_cache.h"

namespace tandem {

// Judges a case's candidates against its first baseline. A reference is run only when being close
// to the baseline does not settle the matter.
class Checker {
 public:
  // What a subject answers after it has been timed.
  struct LateOutputs {
    std::optional<CallOutputs> same_inputs;
    std::optional<CallOutputs> other_inputs;
  };

  Checker(JobWorkspace& workspace, const ReferenceCache& cache, const v1::JobSpec& spec)
      : workspace_(workspace), cache_(cache), spec_(spec), rule_(AccuracyRule::Of(spec)) {}

  void SetBaseline(const ReadySubject& baseline);

  // Asks the timed baseline what late outputs should be. False if it does not repeat its own first
  // answer, in which case late outputs cannot be judged.
  absl::StatusOr<bool> LearnLateOutputs(Subject& baseline);

  absl::StatusOr<LateOutputs> CollectLateOutputs(Subject& candidate);

  // These may start a subject. Each removes the files that it has judged.
  // A live `baseline` is asked again before the candidate is blamed.
  absl::StatusOr<v1::Accuracy> JudgeFirstCall(const CallOutputs& candidate, Subject* baseline);
  // Returns the first failure, which may be `wrong` from the first call, with a tolerance that
  // would pass every call.
  absl::StatusOr<std::optional<v1::Accuracy>> JudgeLateOutputs(const LateOutputs& candidate,
                                                               std::optional<v1::Accuracy> wrong);
  absl::StatusOr<v1::Localization> Localize(const CallOutputs& candidate);

 private:
  // One run of the reference: from the cache, or else from this job's own subject.
  struct ReferenceCall {
    std::optional<Outputs> outputs;
    std::optional<CallOutputs> fresh;
  };
  // For one set of inputs.
  struct Expected {
    std::optional<CallOutputs> baseline;
    ReferenceCall plain;
    ReferenceCall jittered;
  };
  using Variation = JobWorkspace::Variation;

  // Calls `judge` with more and more of the expectation, for as long as that could help.
  absl::StatusOr<v1::Accuracy> JudgeInStages(
      bool other_inputs, absl::FunctionRef<absl::StatusOr<v1::Accuracy>(const Expectation&)> judge);
  absl::StatusOr<v1::Accuracy> Judge(const CallOutputs& candidate, bool other_inputs);
  absl::Status RepeatBaseline(Subject& baseline);
  absl::StatusOr<v1::Accuracy> AllowForNondeterminism(const CallOutputs& candidate,
                                                      v1::Accuracy accuracy) const;
  absl::Status FindReference(const CallOutputs& baseline, Variation variation);
  absl::Status RunReferenceOnce(bool jitter);
  absl::Status RunReference(SubjectRole role, bool jitter);
  Expected& ExpectedFor(bool other_inputs) { return other_inputs ? other_inputs_ : same_inputs_; }
  ReferenceCall& CallFor(Variation variation);

  JobWorkspace& workspace_;
  const ReferenceCache& cache_;
  const v1::JobSpec& spec_;
  AccuracyRule rule_;
  std::string fixture_digest_;
  Expected same_inputs_;
  Expected other_inputs_;
  // The baseline's second answer, if that was not its first.
  std::optional<Outputs> disagreement_;
  // Without jitter, and with.
  std::array<bool, 2> reference_ran_ = {};
  std::string reference_failure_;
};

}  // namespace tandem
