// Computes the pass rate and means of each suite and backend. docs/history.md has the rules.

#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/history/snapshot.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

enum class SummaryRules { kTandem, kDashboard };

struct NamedSnapshot {
  std::string commit;
  Snapshot results;
};

// Suite, backend, dtype, mode, device and its name and partition, and tandem's timing method.
using SummaryGroup = std::array<std::string, 8>;

SummaryGroup SummaryGroupOf(const v1::Series& series);

// Returns a row for each group and commit. `commits` must be oldest first.
v1::SummarizeResponse Summarize(const std::vector<NamedSnapshot>& commits, SummaryRules rules);

}  // namespace tandem
