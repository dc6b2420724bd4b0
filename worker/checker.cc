#include "worker/checker.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "worker/job_error.h"

namespace tandem {
namespace {

// The model itself could not do what was asked, and the job can go on without it.
bool IsRefusal(const absl::Status& status) {
  const v1::ErrorKind kind = ErrorOf(status).kind();
  return kind == v1::ERROR_KIND_EXCEPTION || kind == v1::ERROR_KIND_UNSUPPORTED;
}

}  // namespace

void Checker::SetBaseline(const ReadySubject& baseline) {
  same_inputs_.baseline = baseline.first_call;
  fixture_digest_ = baseline.loaded.fixture_digest();
}

absl::StatusOr<bool> Checker::LearnLateOutputs(Subject& baseline) {
  ABSL_ASSIGN_OR_RETURN(const CallOutputs again, workspace_.Check(baseline, false));
  ABSL_ASSIGN_OR_RETURN(
      const v1::Accuracy agreement,
      JudgeOutputs(again.outputs, same_inputs_.baseline->outputs, nullptr, spec_.tolerance()));
  repeatable_ = agreement.verdict() != v1::VERDICT_FAIL;
  if (!repeatable_) return false;
  absl::StatusOr<CallOutputs> varied = workspace_.Check(baseline, true);
  if (varied.ok()) other_inputs_.baseline = *varied;
  // Inputs that we made up may be ones that the model rightly rejects.
  if (varied.ok() || IsRefusal(varied.status())) return true;
  return varied.status();
}

absl::StatusOr<Checker::LateOutputs> Checker::CollectLateOutputs(Subject& candidate) {
  LateOutputs late;
  if (repeatable_) {
    ABSL_ASSIGN_OR_RETURN(late.same_inputs, workspace_.Check(candidate, false));
  }
  if (other_inputs_.baseline) {
    ABSL_ASSIGN_OR_RETURN(late.other_inputs, workspace_.Check(candidate, true));
  }
  return late;
}

absl::StatusOr<v1::Accuracy> Checker::JudgeFirstCall(const CallOutputs& candidate) {
  return Judge(candidate, false);
}

absl::StatusOr<std::optional<v1::Accuracy>> Checker::JudgeLateOutputs(
    const LateOutputs& candidate) {
  for (const bool vary_inputs : {false, true}) {
    const auto& outputs = vary_inputs ? candidate.other_inputs : candidate.same_inputs;
    if (!outputs) continue;
    ABSL_ASSIGN_OR_RETURN(v1::Accuracy accuracy, Judge(*outputs, vary_inputs));
    if (accuracy.verdict() != v1::VERDICT_FAIL) continue;
    accuracy.set_explanation(absl::StrCat("the first call was right, but after timing",
                                          vary_inputs ? " and with other inputs, " : " ",
                                          accuracy.explanation()));
    return accuracy;
  }
  return std::nullopt;
}

absl::StatusOr<v1::Accuracy> Checker::Judge(const CallOutputs& candidate, bool vary_inputs) {
  RemoveTree(candidate.file);
  const Expected& expected = ExpectedFor(vary_inputs);
  const CallOutputs& baseline = *expected.baseline;
  const auto judge = [&] {
    return JudgeOutputs(candidate.outputs, baseline.outputs,
                        expected.reference ? &*expected.reference : nullptr, spec_.tolerance());
  };
  ABSL_ASSIGN_OR_RETURN(v1::Accuracy accuracy, judge());
  if (expected.reference || !ReferenceCouldHelp(accuracy)) return accuracy;
  ABSL_RETURN_IF_ERROR(FindReference(baseline, vary_inputs));
  if (expected.reference) return judge();
  absl::StrAppend(accuracy.mutable_explanation(),
                  " (and no more precise reference could run: ", reference_failure_, ")");
  return accuracy;
}

absl::Status Checker::FindReference(const CallOutputs& baseline, bool vary_inputs) {
  // The baseline's outputs stand in for all the code that the model imports, which we cannot see.
  ABSL_ASSIGN_OR_RETURN(const std::string baseline_digest, DigestOfFile(baseline.file));
  ABSL_ASSIGN_OR_RETURN(const std::string job_digest, workspace_.ReferenceKey());
  const std::string key =
      Digest({job_digest, fixture_digest_, baseline_digest, vary_inputs ? "other" : "same"});
  Expected& expected = ExpectedFor(vary_inputs);
  expected.reference = cache_.Find(key);
  if (expected.reference) return absl::OkStatus();

  ABSL_RETURN_IF_ERROR(RunReferenceOnce());
  if (const std::optional<CallOutputs>& fresh = expected.fresh_reference) {
    expected.reference = fresh->outputs;
    if (fresh->outputs.dtype == "float64") cache_.Add(key, fresh->outputs, fresh->file);
  }
  return absl::OkStatus();
}

absl::Status Checker::RunReferenceOnce() {
  if (std::exchange(reference_ran_, true)) return absl::OkStatus();
  for (const Role role : {Role::kReference, Role::kNarrowReference}) {
    if (role == Role::kNarrowReference && spec_.dtype() == "float32") break;
    const absl::Status status = RunReference(role);
    const bool too_large = ErrorOf(status).kind() == v1::ERROR_KIND_OUT_OF_MEMORY;
    if (status.ok() || IsCrowded(status) || !(IsRefusal(status) || too_large)) return status;
    reference_failure_ = status.message();
    if (same_inputs_.fresh_reference) break;
  }
  return absl::OkStatus();
}

absl::Status Checker::RunReference(Role role) {
  const char* dtype = role == Role::kReference ? "float64" : "float32";
  ABSL_ASSIGN_OR_RETURN(ReadySubject reference, workspace_.Start(role, /*announce=*/true));
  reference.first_call.outputs.dtype = dtype;
  same_inputs_.fresh_reference = reference.first_call;
  ABSL_ASSIGN_OR_RETURN(CallOutputs varied, workspace_.Check(*reference.process, true));
  varied.outputs.dtype = dtype;
  other_inputs_.fresh_reference = varied;
  return absl::OkStatus();
}

}  // namespace tandem
