// Whether a figure that misses its expectation misses it on the trunk too.

#pragma once

#include <optional>
#include <string_view>

#include "core/gate/evidence.h"

namespace tandem::gate {

v1::Finding FindingOf(const v1::Job& run, v1::FindingClass kind, const v1::Deviation& deviation);

// The nearest commit whose figure of this field can be compared with the run's.
std::optional<TrunkCommit> NearestComparable(const JobEvidence& dossier, const v1::Job& run,
                                             std::string_view field);

// The trunk's nearest figure of this field may come from another method. It then says nothing about
// the expectation, so the merge base is run again, and until then the change is not blamed.
bool ExcuseIfOtherMethod(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                         v1::Finding& finding, Judgement& judgement);

// Returns whether the trunk, as last measured, falls short too and is no better.
bool CompareShortfall(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                      v1::Finding& finding);

// The finding becomes a broken trunk that does not block.
void Excuse(v1::Finding& finding);

}  // namespace tandem::gate
