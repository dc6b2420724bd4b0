// A snapshot holds one commit's valid results, grouped by series.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/history/conditions.h"
#include "tandem/v1/history.pb.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

struct SeriesAtCommit {
  v1::Series series;
  // The key is equal for series that differ only in branch, batch size or Method.
  std::string comparison_key;
  // One record for each repeat, without the fields that `series` has.
  std::vector<v1::Record> records;
  // The conditions of the latest record, which many series share. Never null.
  std::shared_ptr<const Conditions> conditions = std::make_shared<const Conditions>();
  // Like `comparison_key`, but the baseline may differ too.
  std::string candidate;
};

// A run that timed one candidate at two commits, in turns.
struct PairedRun {
  v1::Series series;
  // As in SeriesAtCommit.
  std::string candidate;
  v1::JobSpec spec;
  v1::Result result;
};

using Snapshot = std::vector<SeriesAtCommit>;

// Returns a key that is equal for the harness's accuracy run and performance run of one model.
inline std::vector<std::string> HarnessKey(const v1::Series& series) {
  return {series.suite(), series.model(),  series.backend(),    series.dtype(),
          series.mode(),  series.device(), series.device_name()};
}

// Maps the HarnessKey of each of the harness's accuracy runs to its error, or to UNSPECIFIED if it
// did not fail. The harness fills the timing's row of a model that failed with zeros, which import
// as a second failure of no known kind.
std::map<std::vector<std::string>, v1::ErrorKind> HarnessChecks(const Snapshot& snapshot);

}  // namespace tandem
