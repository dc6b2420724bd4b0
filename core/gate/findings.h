// What the parts of triage share. Their dossiers are of one case of a job.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/gate/evidence.h"

namespace tandem::gate {

// Names the run's job and case, and has the outcome that its class usually has.
v1::Finding FindingOn(const v1::Job& run, v1::FindingClass kind, std::string summary);
// Such as "timm/resnet18, inductor (job b-1)".
std::string NameOf(const v1::Finding& finding);
void Classify(v1::Finding& finding, v1::FindingClass kind, std::string evidence);

// If a mark covers the run, the finding becomes unstable.
bool ExcuseIfUnstable(const GateContext& charge, const v1::Job& run, v1::Finding& finding);

// "the merge base abc" or "abc, 3 commits before the merge base".
std::string PlaceOf(const TrunkCommit& commit);
void SetComparedWith(const TrunkCommit& commit, v1::Finding& finding);

std::vector<v1::Job> ProbesOf(const JobEvidence& dossier, Question question);

// Whether a run at the merge base would have some of the change's files or settings.
bool BatchHasChanged(const JobEvidence& dossier, const GateContext& charge);

// Asks for as many more as make `total`, unless the job cannot run in other commits' builds.
void Want(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
          Question question, size_t total, Judgement& judgement);

// One run at the merge base answers all of a job's questions.
void WantMergeBase(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                   Judgement& judgement);

// The nearest commit that has such runs, with those alone.
std::optional<TrunkCommit> NearestWith(const JobEvidence& dossier,
                                       absl::FunctionRef<bool(const v1::Job&)> wanted);

inline constexpr std::string_view kHowToCheck =
    "Run the same batch at the merge base, or connect a worker with --provision.";

// Why the trunk has no run of the job, as a sentence.
std::string WhyNoEvidence(const JobEvidence& dossier, const GateContext& charge);

// For a case of which a trial has failed.
void JudgeFailures(const JobEvidence& dossier, const GateContext& charge, Judgement& judgement);

// Graph breaks, recompiles and instructions, of a run that passed or gave a wrong answer as
// expected.
void JudgeCounts(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                 Judgement& judgement);

// For a case of which no trial has failed. `run` is the latest to pass.
void JudgePass(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
               Judgement& judgement);

}  // namespace tandem::gate
