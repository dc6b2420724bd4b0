// Decides whether a change may alter a job's outputs.

#include <string>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "core/expectations/fields.h"
#include "core/gate/equivalence.h"
#include "core/gate/findings.h"
#include "core/scheduling/builds.h"

namespace tandem::gate {

bool HasChangedOutputs(const v1::Job& run) {
  const v1::Error& error = run.result().error();
  return error.kind() == v1::ERROR_KIND_ACCURACY && error.side() == "candidate" &&
         IsPairedRun(run.spec()) && RunsTwoCommits(run.spec()) &&
         !HasWarning(run.result(), kModelChanged);
}

void ExcuseIfOutputsAccepted(const GateContext& context, const v1::Job& run, v1::Finding& finding) {
  const std::string& base = context.terms.merge_base();
  if (base.empty() || !HasChangedOutputs(run)) return;
  finding.clear_deviation();
  finding.mutable_deviation()->set_field(expectations::kOutputsChangedFrom);
  finding.mutable_deviation()->set_message(finding.summary());
  if (const v1::Expectation* entry =
          expectations::AcceptanceOfOutputs(context.terms.expectations(), run, base)) {
    SetClass(finding, v1::FINDING_CLASS_EXPECTED_FAILURE,
             absl::StrCat(entry->file(), ":", entry->line(),
                          " accepts other outputs from this change, so the new outputs of the "
                          "paired runs were not checked."));
  } else if (finding.outcome() == v1::GATE_OUTCOME_BLOCKED) {
    finding.add_evidence(
        "If this change is meant to alter the outputs, run the gate with --expected FILE --update, "
        "and commit the file.");
  }
}

}  // namespace tandem::gate
