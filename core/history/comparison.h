// Two commits, series by series. docs/history.md has the rules.

#pragma once

#include "core/history/snapshot.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// Sets all but the commits themselves.
v1::CompareCommitsResponse Compare(const Snapshot& base, const Snapshot& head);

}  // namespace tandem
