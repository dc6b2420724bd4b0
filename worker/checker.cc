#include "worker/checker.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "worker/job_error.h"

namespace tandem {
namespace {

const Outputs* OrNull(const std::optional<Outputs>& outputs) {
  return outputs ? &*outputs : nullptr;
}

}  // namespace

void Checker::SetBaseline(const ReadySubject& baseline) {
  same_inputs_.baseline = baseline.first_call;
  fixture_digest_ = baseline.loaded.fixture_digest();
}

absl::Status Checker::RepeatBaseline(Subject& baseline) {
  ABSL_ASSIGN_OR_RETURN(const CallOutputs again, workspace_.Check(baseline, {}));
  RemoveTree(again.file);
  ABSL_ASSIGN_OR_RETURN(v1::Accuracy agreement,
                        JudgeOutputs(again.outputs, {&same_inputs_.baseline->outputs}, rule_));
  if (agreement.verdict() != v1::VERDICT_FAIL) return absl::OkStatus();
  // A GPU sums gradients in any order, and only a reference shows what is mere rounding.
  if (spec_.mode() == "training") {
    ABSL_ASSIGN_OR_RETURN(agreement, Judge(again, false));
  }
  if (agreement.verdict() != v1::VERDICT_PASS) disagreement_ = again.outputs;
  return absl::OkStatus();
}

absl::StatusOr<bool> Checker::LearnLateOutputs(Subject& baseline) {
  ABSL_RETURN_IF_ERROR(RepeatBaseline(baseline));
  if (disagreement_) return false;
  absl::StatusOr<CallOutputs> varied = workspace_.Check(baseline, {.other_inputs = true});
  if (varied.ok()) other_inputs_.baseline = *varied;
  // Inputs that we made up may be ones that the model rightly rejects.
  if (varied.ok() || IsRefusal(varied.status())) return true;
  return varied.status();
}

absl::StatusOr<Checker::LateOutputs> Checker::CollectLateOutputs(Subject& candidate) {
  LateOutputs late;
  if (!disagreement_) {
    ABSL_ASSIGN_OR_RETURN(late.same_inputs, workspace_.Check(candidate, {}));
  }
  if (other_inputs_.baseline) {
    ABSL_ASSIGN_OR_RETURN(late.other_inputs, workspace_.Check(candidate, {.other_inputs = true}));
  }
  return late;
}

absl::StatusOr<v1::Accuracy> Checker::JudgeFirstCall(const CallOutputs& candidate,
                                                     Subject* baseline) {
  ABSL_ASSIGN_OR_RETURN(v1::Accuracy accuracy, Judge(candidate, false));
  if (accuracy.verdict() == v1::VERDICT_PASS) return accuracy;
  if (baseline != nullptr && !disagreement_) {
    ABSL_RETURN_IF_ERROR(RepeatBaseline(*baseline));
  }
  return AllowForNondeterminism(candidate, std::move(accuracy));
}

absl::StatusOr<v1::Accuracy> Checker::AllowForNondeterminism(const CallOutputs& candidate,
                                                             v1::Accuracy accuracy) const {
  if (!disagreement_ || !same_inputs_.baseline) return accuracy;
  // One difference between two runs says little about the next.
  AccuracyRule lenient = rule_;
  lenient.multiplier = 10;
  const Expectation own_scatter{&*disagreement_, &same_inputs_.baseline->outputs};
  ABSL_ASSIGN_OR_RETURN(const v1::Accuracy beyond,
                        JudgeOutputs(candidate.outputs, own_scatter, lenient));
  ABSL_ASSIGN_OR_RETURN(const v1::Accuracy own,
                        JudgeOutputs(*disagreement_, {own_scatter.reference}, rule_));
  // Where the baseline's own shapes or choices vary, there is no distance to go by.
  const bool comparable = own.rule() != "structure";
  if (comparable && beyond.verdict() == v1::VERDICT_FAIL &&
      accuracy.verdict() == v1::VERDICT_FAIL) {
    absl::StrAppend(accuracy.mutable_explanation(),
                    "; the baseline does not repeat its own answer, but differs far less");
    return accuracy;
  }
  accuracy.Clear();
  accuracy.set_verdict(v1::VERDICT_UNVERIFIABLE);
  accuracy.set_rule("nondeterministic");
  accuracy.set_output(own.output());
  accuracy.set_explanation(absl::StrCat(
      "the model is not deterministic, so the candidate cannot be blamed: in the baseline's own "
      "second run, ",
      own.explanation()));
  return accuracy;
}

absl::StatusOr<std::optional<v1::Accuracy>> Checker::JudgeLateOutputs(
    const LateOutputs& candidate, std::optional<v1::Accuracy> wrong) {
  for (const bool other_inputs : {false, true}) {
    const auto& outputs = other_inputs ? candidate.other_inputs : candidate.same_inputs;
    if (!outputs) continue;
    ABSL_ASSIGN_OR_RETURN(v1::Accuracy accuracy, Judge(*outputs, other_inputs));
    if (accuracy.verdict() != v1::VERDICT_FAIL) continue;
    if (!wrong) {
      accuracy.set_explanation(absl::StrCat("the first call was right, but later",
                                            other_inputs ? " and with other inputs, " : " ",
                                            accuracy.explanation()));
      wrong = std::move(accuracy);
    } else if (wrong->has_passing_tolerance() && accuracy.has_passing_tolerance()) {
      wrong->set_passing_tolerance(
          std::max(wrong->passing_tolerance(), accuracy.passing_tolerance()));
    } else {
      wrong->clear_passing_tolerance();
    }
  }
  return wrong;
}

absl::StatusOr<v1::Localization> Checker::Localize(const CallOutputs& candidate) {
  RemoveTree(candidate.file);
  v1::Localization found;
  ABSL_RETURN_IF_ERROR(
      JudgeInStages(false, [&](const Expectation& expected) -> absl::StatusOr<v1::Accuracy> {
        ABSL_ASSIGN_OR_RETURN(found, FindFirstDivergence(candidate.outputs, expected, rule_));
        return found.accuracy();
      }).status());
  return found;
}

absl::StatusOr<v1::Accuracy> Checker::Judge(const CallOutputs& candidate, bool other_inputs) {
  RemoveTree(candidate.file);
  return JudgeInStages(other_inputs, [&](const Expectation& expected) {
    return JudgeOutputs(candidate.outputs, expected, rule_);
  });
}

absl::StatusOr<v1::Accuracy> Checker::JudgeInStages(
    bool other_inputs, absl::FunctionRef<absl::StatusOr<v1::Accuracy>(const Expectation&)> judge) {
  const Expected& expected = ExpectedFor(other_inputs);
  const CallOutputs& baseline = *expected.baseline;
  const auto judge_now = [&] {
    return judge(
        {&baseline.outputs, OrNull(expected.plain.outputs), OrNull(expected.jittered.outputs)});
  };
  ABSL_ASSIGN_OR_RETURN(v1::Accuracy accuracy, judge_now());
  if (!expected.plain.outputs && ReferenceCouldHelp(accuracy)) {
    ABSL_RETURN_IF_ERROR(FindReference(baseline, {other_inputs}));
    if (!expected.plain.outputs) {
      accuracy.set_reference("unavailable");
      absl::StrAppend(accuracy.mutable_explanation(),
                      " (and no more precise reference could run: ", reference_failure_, ")");
      return accuracy;
    }
    ABSL_ASSIGN_OR_RETURN(accuracy, judge_now());
  }
  // Rounding moves an activation across a ReLU's kink now and then, and the gradients jump. In
  // float32 that is so rare that the baseline may show none of it.
  const bool may_jump = spec_.mode() == "training" && !rule_.few_bits;
  if (!may_jump || expected.jittered.outputs || accuracy.verdict() != v1::VERDICT_FAIL ||
      !ReferenceCouldHelp(accuracy)) {
    return accuracy;
  }
  ABSL_RETURN_IF_ERROR(FindReference(baseline, {other_inputs, /*jitter=*/true}));
  return judge_now();
}

Checker::ReferenceCall& Checker::CallFor(Variation variation) {
  Expected& expected = ExpectedFor(variation.other_inputs);
  return variation.jitter ? expected.jittered : expected.plain;
}

absl::Status Checker::FindReference(const CallOutputs& baseline, Variation variation) {
  // The baseline's outputs stand in for all the code that the model imports, which we cannot see.
  ABSL_ASSIGN_OR_RETURN(const std::string baseline_digest, DigestOfFile(baseline.file));
  ABSL_ASSIGN_OR_RETURN(const std::string job_digest, workspace_.ReferenceKey());
  const std::string key = Digest({job_digest, fixture_digest_, baseline_digest,
                                  absl::StrCat(variation.other_inputs, variation.jitter)});
  ReferenceCall& call = CallFor(variation);
  call.outputs = cache_.Find(key);
  if (call.outputs) return absl::OkStatus();

  ABSL_RETURN_IF_ERROR(RunReferenceOnce(variation.jitter));
  if (const std::optional<CallOutputs>& fresh = call.fresh) {
    call.outputs = fresh->outputs;
    if (fresh->outputs.dtype == "float64") cache_.Add(key, fresh->outputs, fresh->file);
  }
  return absl::OkStatus();
}

absl::Status Checker::RunReferenceOnce(bool jitter) {
  if (std::exchange(reference_ran_[jitter ? 1 : 0], true)) return absl::OkStatus();
  absl::Status status;
  for (const SubjectRole role : {SubjectRole::kReference, SubjectRole::kNarrowReference}) {
    // It would be the baseline over again, which only jitter can add to.
    if (role == SubjectRole::kNarrowReference && !rule_.few_bits && spec_.mode() != "training")
      break;
    status = RunReference(role, jitter);
    if (status.ok() || IsCrowded(status) || !(IsRefusal(status) || IsOutOfMemory(status))) {
      return status;
    }
    reference_failure_ = status.message();
    if (CallFor({.jitter = jitter}).fresh) break;
  }
  // A size at which the candidate cannot be judged does not fit.
  return spec_.auto_batch_size() && IsOutOfMemory(status) ? status : absl::OkStatus();
}

absl::Status Checker::RunReference(SubjectRole role, bool jitter) {
  ABSL_ASSIGN_OR_RETURN(const ReadySubject reference, workspace_.Start(role, /*first=*/true));
  for (const bool other_inputs : {false, true}) {
    if (other_inputs && spec_.localize()) break;
    CallOutputs call = reference.first_call;
    if (jitter || other_inputs) {
      ABSL_ASSIGN_OR_RETURN(call, workspace_.Check(*reference.process, {other_inputs, jitter}));
    }
    call.outputs.dtype = role == SubjectRole::kReference ? "float64" : "float32";
    CallFor({other_inputs, jitter}).fresh = std::move(call);
  }
  return absl::OkStatus();
}

}  // namespace tandem
