#pragma once

#include <optional>
#include <string>

#include "core/triage/dossier.h"

namespace tandem::triage {

// Whether the change made a case slower.
struct Slowdown {
  enum class Verdict {
    kNoSign,
    // It seems so, but that may be noise.
    kSuspected,
    // It seemed so, until a paired rerun.
    kCleared,
    kProven,
  };

  Verdict verdict = Verdict::kNoSign;
  v1::Estimate percent;
  std::string evidence;
  // Absent where that was the job's own baseline.
  std::optional<TrunkCommit> compared_with;
  // The paired runs that bear on it, and how many there should be, with those that there are.
  Question question = Question::kHeadToHead;
  size_t paired_runs_wanted = 0;
  // The trunk has timings of the job, but only by another method.
  bool lacks_comparable_run = false;
};

// `run` has passed. `suspected` says that there is another reason to look closely.
Slowdown JudgeSpeed(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                    bool suspected);

// "+5.1% (+4.0% to +6.2%)".
std::string InWords(const v1::Estimate& percent);

}  // namespace tandem::triage
