// Works out which probes a bisection needs next, or what it has found. docs/bisect.md gives the
// rules. A commit is named by its position in the plan: 0 is the good commit, the last the bad one.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/timing/slowdown.h"
#include "tandem/v1/bisect.pb.h"

namespace tandem::bisection {

using Steps = google::protobuf::RepeatedPtrField<v1::BisectionStep>;

// A run that the bisection needs. Once queued, a probe is recorded as a v1::BisectionStep.
struct Probe {
  v1::StepRole role = v1::STEP_ROLE_UNSPECIFIED;
  uint32_t job_index = 0;
  // The commit to compare `head` with. If absent, the job runs against its own baseline.
  std::optional<uint32_t> base;
  uint32_t head = 0;
  v1::Symptom symptom = v1::SYMPTOM_UNSPECIFIED;
  double precision = 0;
};

// Where a bisection stands after its finished steps.
struct Progress {
  v1::BisectionState state = v1::BISECTION_STATE_RUNNING;
  // The runs to queue next, all with the same head. A running bisection has at least one.
  std::vector<Probe> probes;
  // A clause that says why the bisection ended without a culprit.
  std::string reason;
  std::vector<std::string> notes;

  // The job of the plan that the fields below describe.
  std::optional<uint32_t> job_index;
  v1::Symptom symptom = v1::SYMPTOM_UNSPECIFIED;
  // True once the change has been seen between the good and the bad commit.
  bool reproduced = false;
  uint32_t last_good = 0;
  uint32_t first_bad = 0;
  // The slowdown from `last_good` to `first_bad`.
  Slowdown effect;
  // The slowdown from the good commit to the bad one.
  Slowdown total;
  // The failure at `first_bad`, and how many of that commit's runs had it.
  std::optional<v1::Error> error;
  uint32_t failures = 0;
  uint32_t runs = 0;

  bool running() const { return state == v1::BISECTION_STATE_RUNNING; }
};

// Replays the bisection from its steps. There is no other state, so a bisection can resume after a
// restart. The plan must have at least two commits and one job, and no step may be pending.
Progress ComputeProgress(const v1::BisectionPlan& plan, const Steps& steps);

}  // namespace tandem::bisection
