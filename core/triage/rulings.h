// What the parts of triage share. Their dossiers are of one case of a job.

#pragma once

#include <string>
#include <vector>

#include "core/triage/dossier.h"

namespace tandem::triage {

// Names the run's job and case, and has the outcome that its class usually has.
v1::Finding FindingOn(const v1::Job& run, v1::FindingClass kind, std::string summary);
void Classify(v1::Finding& finding, v1::FindingClass kind, std::string evidence);

// If a mark covers the run, the finding becomes unstable.
bool ExcuseIfUnstable(const Charge& charge, const v1::Job& run, v1::Finding& finding);

// "the merge base abc" or "abc, 3 commits before the merge base".
std::string PlaceOf(const TrunkCommit& commit);
void SetComparedWith(const TrunkCommit& commit, v1::Finding& finding);

std::vector<v1::Job> ProbesOf(const Dossier& dossier, Question question);

// Asks for as many more as make `total`, unless the job cannot run in other commits' builds.
void Want(const Dossier& dossier, const Charge& charge, const v1::Job& run, Question question,
          size_t total, Judgement& judgement);

// Why the trunk has no run of the job, as a sentence.
std::string WhyNoEvidence(const Dossier& dossier, const Charge& charge);

// For a case of which a trial has failed.
void JudgeFailures(const Dossier& dossier, const Charge& charge, Judgement& judgement);

// Graph breaks and instructions, of a run that passed or gave a wrong answer as expected.
void JudgeCounts(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                 Judgement& judgement);

// For a case of which no trial has failed. `run` is the latest to pass.
void JudgePass(const Dossier& dossier, const Charge& charge, const v1::Job& run,
               Judgement& judgement);

}  // namespace tandem::triage
