// Rewrites files of expectations to agree with results, changing as little as it can.

#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// The file's new text; empty text starts a file. Afterwards the named failures are expected, and
// no job deviates, except by a failure that was not named. Where jobs that the file cannot tell
// apart disagree, it stays as it is for them.
absl::StatusOr<std::string> UpdateExpectations(
    std::string_view text, const std::string& file_name, const std::vector<v1::Job>& jobs,
    const std::set<std::string>& job_ids_whose_failure_to_record);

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

// The same for files that apply together. A deviation is mended in the file that it comes from, and
// a failure is recorded once, in the last file that can hold it.
absl::StatusOr<UpdatedExpectations> UpdateExpectationFiles(
    std::vector<ExpectationsText> files, const std::vector<v1::Job>& jobs,
    const std::set<std::string>& job_ids_whose_failure_to_record);

}  // namespace tandem
