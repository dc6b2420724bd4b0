// What a search wants next, or what it has found. Commits go by their places in the plan.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/timing/slowdown.h"
#include "tandem/v1/bisect.pb.h"

namespace tandem::bisection {

using Steps = google::protobuf::RepeatedPtrField<v1::BisectionStep>;

// A job to run.
struct Probe {
  v1::StepRole role = v1::STEP_ROLE_UNSPECIFIED;
  uint32_t job = 0;
  // Absent for a run against the job's own baseline.
  std::optional<uint32_t> base;
  uint32_t head = 0;
  // What to look for, and for a timing how closely.
  v1::Symptom symptom = v1::SYMPTOM_UNSPECIFIED;
  double precision = 0;
};

struct Decision {
  v1::BisectionState state = v1::BISECTION_STATE_RUNNING;
  // At least one while it is running. They have one head.
  std::vector<Probe> probes;
  // A clause that says why it has ended without a culprit.
  std::string reason;
  std::vector<std::string> notes;

  // The job that the rest is about.
  std::optional<uint32_t> job;
  v1::Symptom symptom = v1::SYMPTOM_UNSPECIFIED;
  // The change has been seen between the two ends.
  bool reproduced = false;
  uint32_t last_good = 0;
  uint32_t first_bad = 0;
  // From `last_good` to `first_bad`, and from end to end.
  Slowdown effect;
  Slowdown total;
  // At `first_bad`.
  std::optional<v1::Error> error;
  uint32_t failures = 0;
  uint32_t runs = 0;

  bool running() const { return state == v1::BISECTION_STATE_RUNNING; }
};

}  // namespace tandem::bisection
