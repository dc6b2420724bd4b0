#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/gate/evidence.h"
#include "server/store/scheduling/batches.h"

namespace tandem {

struct WantedRun {
  // The job that it is about.
  JobKey job = 0;
  int64_t earlier_runs = 0;
  EvidenceRun extra;
};

// A gate's verdict on one snapshot of the database, and what could yet change it.
struct GateEvaluation {
  v1::GateReport report;
  // As they were settled.
  v1::GateTerms terms;
  // By the batch that they are about.
  std::map<std::string, std::vector<WantedRun>> wanted;
  std::set<std::string> unfinished_batches;
  // Jobs, and the ids of their evidence_runs that were cancelled, or could not be built or run.
  std::vector<std::pair<JobKey, std::string>> unanswered;
};

// Without `terms`, by those of the last gate.
absl::StatusOr<GateEvaluation> EvaluateGate(Database& database, const v1::GateScope& scope,
                                            const std::optional<v1::GateTerms>& terms);

}  // namespace tandem
