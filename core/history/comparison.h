// Compares two commits, series by series. docs/history.md has the rules.

#pragma once

#include <span>

#include "core/history/snapshot.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// Returns the whole response except for its `base` and `head`.
v1::CompareCommitsResponse Compare(const Snapshot& base, const Snapshot& head,
                                   std::span<const PairedRun> paired = {});

}  // namespace tandem
