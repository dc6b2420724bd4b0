// What the parts of triage share. Their group are of one case of a job.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/gate/evidence.h"

namespace tandem::gate {

// Names the run's job and case, and has the outcome that its class usually has.
v1::Finding MakeFinding(const v1::Job& run, v1::FindingClass kind, std::string summary);
// Such as "timm/resnet18, inductor (job b-1)".
std::string NameOf(const v1::Finding& finding);
void SetClass(v1::Finding& finding, v1::FindingClass kind, std::string evidence);

// If a mark covers the run, the finding becomes unstable.
bool ExcuseIfUnstable(const GateContext& context, const v1::Job& run, v1::Finding& finding);

// "the merge base abc" or "abc, 3 commits before the merge base".
std::string DescribeCommit(const TrunkCommit& commit);
void SetComparedWith(const TrunkCommit& commit, v1::Finding& finding);

std::vector<v1::Job> EvidenceRunsOf(const JobEvidence& evidence, RunKind run_kind);

// Whether a run at the merge base would have some of the change's files or settings.
bool BatchHasChanged(const JobEvidence& evidence, const GateContext& context);

// Asks for as many more as make `total`, unless the job cannot run in other commits' builds.
void RequestRuns(const JobEvidence& evidence, const GateContext& context, const v1::Job& run,
                 RunKind run_kind, size_t total, Classification& classification);

// One run at the merge base answers all of a job's questions.
void RequestMergeBaseRun(const JobEvidence& evidence, const GateContext& context,
                         const v1::Job& run, Classification& classification);

// The nearest commit that has such runs, with those alone.
std::optional<TrunkCommit> NearestWith(const JobEvidence& evidence,
                                       absl::FunctionRef<bool(const v1::Job&)> wanted);

inline constexpr std::string_view kHowToCheck =
    "Run the same batch at the merge base, or connect a worker with --provision.";

// Why the trunk has no run of the job, as a sentence.
std::string WhyNoEvidence(const JobEvidence& evidence, const GateContext& context);

// For a case of which a attempt has failed.
void ClassifyFailures(const JobEvidence& evidence, const GateContext& context,
                      Classification& classification);

// Graph breaks, recompiles and instructions, of a run that passed or gave a wrong answer as
// expected.
void CheckCounts(const JobEvidence& evidence, const GateContext& context, const v1::Job& run,
                 Classification& classification);

// For a case of which no attempt has failed. `run` is the latest to pass.
void CheckPassedRun(const JobEvidence& evidence, const GateContext& context, const v1::Job& run,
                    Classification& classification);

// Whether a figure that misses its expectation misses it on the trunk too.
v1::Finding FindingOfDeviation(const v1::Job& run, v1::FindingClass kind,
                               const v1::Deviation& deviation);

// The nearest commit whose figure of this field can be compared with the run's.
std::optional<TrunkCommit> NearestComparable(const JobEvidence& evidence, const v1::Job& run,
                                             std::string_view field);

// The trunk's nearest figure of this field may come from another method. It then says nothing about
// the expectation, so the merge base is run again, and until then the change is not suspect.
bool ExcuseIfOtherMethod(const JobEvidence& evidence, const GateContext& context,
                         const v1::Job& run, v1::Finding& finding, Classification& classification);

// Returns whether the trunk, as last measured, falls short too and is no better.
bool TrunkAlsoMisses(const JobEvidence& evidence, const GateContext& context, const v1::Job& run,
                     v1::Finding& finding);

// The finding becomes a broken trunk that does not block.
void ExcuseAsBrokenTrunk(v1::Finding& finding);

}  // namespace tandem::gate
