// What one commit's valid results say.

#pragma once

#include <string>
#include <vector>

#include "core/history/conditions.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

struct SeriesAtCommit {
  v1::Series series;
  // Equal for series that differ in nothing but their branch, their batch size or their Method.
  std::string likeness;
  // Its repeats, without what `series` says.
  std::vector<v1::Record> records;
  // Of the latest of them.
  Conditions conditions;
  // As `likeness`, but the baseline may differ too.
  std::string candidate;
};

// A run that timed one candidate at two commits, in turns.
struct PairedRun {
  v1::Series series;
  // As in SeriesAtCommit.
  std::string candidate;
  v1::Result result;
};

using Snapshot = std::vector<SeriesAtCommit>;

// Equal for the harness's accuracy run and performance run of one model.
inline std::vector<std::string> HarnessKey(const v1::Series& series) {
  return {series.suite(), series.model(),  series.backend(),    series.dtype(),
          series.mode(),  series.device(), series.device_name()};
}

}  // namespace tandem
