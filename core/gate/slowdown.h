#pragma once

#include <optional>
#include <string>

#include "core/gate/evidence.h"

namespace tandem::gate {

// Whether the change made a case slower.
struct SpeedVerdict {
  enum class Kind {
    kNone,
    // Stored results suggest it, but that may be noise.
    kSuspected,
    // Paired runs have ruled it out.
    kCleared,
    // Paired runs were made or tried, and have neither shown it nor ruled it out.
    kInconclusive,
    kProven,
  };

  Kind verdict = Kind::kNone;
  v1::Estimate percent;
  std::string evidence;
  // Absent where that was the job's own baseline.
  std::optional<TrunkCommit> compared_with;
  // The kind of paired run that decides it, and how many of them are needed in all.
  RunKind run_kind = RunKind::kPaired;
  size_t paired_runs_wanted = 0;
  // The trunk has timings of the job, but only by another method.
  bool lacks_comparable_run = false;
  // Why no paired run can be had, if the merge base is the reason.
  std::optional<v1::Error> merge_base_failure;
};

// `run` has passed.
SpeedVerdict CheckSpeed(const JobEvidence& evidence, const GateContext& context,
                        const v1::Job& run);

}  // namespace tandem::gate
