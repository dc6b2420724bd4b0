// Two commits, series by series. docs/history.md has the rules.

#pragma once

#include <span>

#include "core/history/snapshot.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// Sets all but the commits themselves.
v1::CompareCommitsResponse Compare(const Snapshot& base, const Snapshot& head,
                                   std::span<const PairedRun> paired = {});

}  // namespace tandem
