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

// Judges a case's candidates against the case's first baseline. It runs a reference only if the
// comparison with the baseline is not enough.
class AccuracyChecker {
 public:
  // A call that a subject makes after it has been timed, and the call's outputs.
  struct LateCall {
    v1::CheckRequest request;
    CallOutputs call;
  };
  // The first late call has the user's own inputs.
  using LateOutputs = std::vector<LateCall>;

  AccuracyChecker(JobWorkspace& workspace, const ReferenceCache& cache, const v1::JobSpec& spec)
      : workspace_(workspace), cache_(cache), spec_(spec), rule_(AccuracyRule::Of(spec)) {}

  void SetBaseline(const ReadySubject& baseline);

  // Records the baseline's late outputs. Returns false if the baseline does not repeat its first
  // answer, in which case late outputs cannot be judged.
  absl::StatusOr<bool> LearnLateOutputs(Subject& baseline);

  absl::StatusOr<LateOutputs> CollectLateOutputs(Subject& candidate, bool other_inputs);

  // The methods below may start a reference, and remove the files that they have judged.
  //
  // If `baseline` is not null, it is called again before the candidate is blamed.
  absl::StatusOr<v1::Accuracy> JudgeFirstCall(const CallOutputs& candidate, Subject* baseline);
  // Returns the first failure, with a tolerance that would pass every call. `wrong` is the first
  // call's failure, if that call failed.
  absl::StatusOr<std::optional<v1::Accuracy>> JudgeLateOutputs(const LateOutputs& candidate,
                                                               std::optional<v1::Accuracy> wrong);
  absl::StatusOr<v1::Localization> Localize(const CallOutputs& candidate);
  // Judges a call that both sides have made only for this check.
  absl::StatusOr<v1::Accuracy> JudgeExtraCall(const v1::CheckRequest& request,
                                              const CallOutputs& baseline,
                                              const CallOutputs& candidate);

  const Outputs& first_baseline_outputs() { return ExpectedFor({}).baseline->outputs; }
  const AccuracyRule& rule() const { return rule_; }
  // Returns false once the baseline has given two different answers to the same call.
  bool baseline_repeats() const { return !disagreement_; }

 private:
  // One run of the reference: from the cache, or else from this job's own subject.
  struct ReferenceCall {
    std::optional<Outputs> outputs;
    std::optional<CallOutputs> fresh;
    bool tried = false;
  };
  // The baseline's and the references' outputs for one set of inputs.
  struct ExpectedCalls {
    std::optional<CallOutputs> baseline;
    ReferenceCall plain;
    ReferenceCall jittered;
  };

  // Calls `judge` with the baseline, then adds a reference and a jittered reference as needed.
  absl::StatusOr<v1::Accuracy> JudgeInStages(
      const v1::CheckRequest& request,
      absl::FunctionRef<absl::StatusOr<v1::Accuracy>(const ExpectedOutputs&)> judge);
  absl::StatusOr<v1::Accuracy> Judge(const CallOutputs& candidate, const v1::CheckRequest& request);
  absl::Status RepeatBaseline(Subject& baseline);
  absl::StatusOr<bool> ReferenceRepeats();
  absl::StatusOr<v1::Accuracy> AllowForNondeterminism(const CallOutputs& candidate,
                                                      v1::Accuracy accuracy);
  absl::Status FindReference(const v1::CheckRequest& request);
  absl::Status RunReference(const v1::CheckRequest& request);
  absl::Status RunReferenceAs(SubjectRole role, const std::vector<v1::CheckRequest>& requests);
  ExpectedCalls& ExpectedFor(v1::CheckRequest request);
  ReferenceCall& CallFor(const v1::CheckRequest& request);

  JobWorkspace& workspace_;
  const ReferenceCache& cache_;
  const v1::JobSpec& spec_;
  AccuracyRule rule_;
  std::string fixture_digest_;
  // The varied inputs of the late calls. Inputs that the baseline rejects are dropped.
  std::vector<v1::CheckRequest> variations_;
  // The key is the serialized request, without its jitter.
  std::map<std::string, ExpectedCalls> expected_;
  // The baseline's second answer, if it differed from the first.
  std::optional<Outputs> disagreement_;
  std::string reference_failure_;
};

}  // namespace tandem
