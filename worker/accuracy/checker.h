#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/accuracy/accuracy.h"
#include "worker/accuracy/reference_cache.h"
#include "worker/job/job_workspace.h"

namespace tandem {

// Judges a case's candidates against its first baseline. A reference is run only when being close
// to the baseline does not settle the matter.
class Checker {
 public:
  // What a subject answered to a request, after it had been timed.
  struct LateCall {
    v1::CheckRequest request;
    CallOutputs call;
  };
  // The first has the user's own inputs.
  using LateOutputs = std::vector<LateCall>;

  Checker(JobWorkspace& workspace, const ReferenceCache& cache, const v1::JobSpec& spec)
      : workspace_(workspace), cache_(cache), spec_(spec), rule_(AccuracyRule::Of(spec)) {}

  void SetBaseline(const ReadySubject& baseline);

  // Asks the timed baseline what late outputs should be. False if it does not repeat its own first
  // answer, in which case late outputs cannot be judged.
  absl::StatusOr<bool> LearnLateOutputs(Subject& baseline);

  absl::StatusOr<LateOutputs> CollectLateOutputs(Subject& candidate, bool other_inputs);

  // These may start a subject. Each removes the files that it has judged.
  // A live `baseline` is asked again before the candidate is blamed.
  absl::StatusOr<v1::Accuracy> JudgeFirstCall(const CallOutputs& candidate, Subject* baseline);
  // Returns the first failure, which may be `wrong` from the first call, with a tolerance that
  // would pass every call.
  absl::StatusOr<std::optional<v1::Accuracy>> JudgeLateOutputs(const LateOutputs& candidate,
                                                               std::optional<v1::Accuracy> wrong);
  absl::StatusOr<v1::Localization> Localize(const CallOutputs& candidate);
  // Judges a call that both sides have made just for this.
  absl::StatusOr<v1::Accuracy> JudgeExtraCall(const v1::CheckRequest& request,
                                              const CallOutputs& baseline,
                                              const CallOutputs& candidate);

  const Outputs& first_baseline_outputs() { return ExpectedFor({}).baseline->outputs; }
  const AccuracyRule& rule() const { return rule_; }
  // False once the baseline has given two answers to the same call.
  bool baseline_repeats() const { return !disagreement_; }

 private:
  // One run of the reference: from the cache, or else from this job's own subject.
  struct ReferenceCall {
    std::optional<Outputs> outputs;
    std::optional<CallOutputs> fresh;
    bool tried = false;
  };
  // For one set of inputs.
  struct Expected {
    std::optional<CallOutputs> baseline;
    ReferenceCall plain;
    ReferenceCall jittered;
  };

  // Calls `judge` with more and more of the expectation, for as long as that could help.
  absl::StatusOr<v1::Accuracy> JudgeInStages(
      const v1::CheckRequest& request,
      absl::FunctionRef<absl::StatusOr<v1::Accuracy>(const Expectation&)> judge);
  absl::StatusOr<v1::Accuracy> Judge(const CallOutputs& candidate, const v1::CheckRequest& request);
  absl::Status RepeatBaseline(Subject& baseline);
  absl::StatusOr<bool> ReferenceRepeats();
  absl::StatusOr<v1::Accuracy> AllowForNondeterminism(const CallOutputs& candidate,
                                                      v1::Accuracy accuracy);
  absl::Status FindReference(const v1::CheckRequest& request);
  absl::Status RunReference(const v1::CheckRequest& request);
  absl::Status RunReferenceAs(SubjectRole role, const std::vector<v1::CheckRequest>& requests);
  Expected& ExpectedFor(v1::CheckRequest request);
  ReferenceCall& CallFor(const v1::CheckRequest& request);

  JobWorkspace& workspace_;
  const ReferenceCache& cache_;
  const v1::JobSpec& spec_;
  AccuracyRule rule_;
  std::string fixture_digest_;
  // The other inputs of the late checks. Those that the baseline rejects are dropped.
  std::vector<v1::CheckRequest> variations_;
  // By the serialized request, without its jitter.
  std::map<std::string, Expected> expected_;
  // The baseline's second answer, if that was not its first.
  std::optional<Outputs> disagreement_;
  std::string reference_failure_;
};

}  // namespace tandem
