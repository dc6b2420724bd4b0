// Rewrites files of expectations to agree with results, changing as little as it can.

#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

struct ExpectationsText {
  std::string file_name;
  std::string text;
};

struct UpdatedExpectations {
  // All of them, in their order, changed or not.
  std::vector<ExpectationsText> files;
  // What no file could be made to say, a sentence each.
  std::vector<std::string> left_out;
};

// The files apply together, and empty text starts one. Afterwards the named failures are expected,
// and no job deviates, except by a failure that was not named, or where jobs that a file cannot
// tell apart disagree. A deviation is mended in the file that it comes from, and a failure is
// recorded once, in the last file that can hold it. So are the named jobs' graph breaks and
// recompiles.
absl::StatusOr<UpdatedExpectations> UpdateExpectationFiles(
    std::vector<ExpectationsText> files, const std::vector<v1::Job>& jobs,
    const std::set<std::string>& job_ids_whose_failure_to_record,
    const std::set<std::string>& job_ids_whose_counts_to_record = {});

}  // namespace tandem
