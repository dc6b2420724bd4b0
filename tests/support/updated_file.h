// A test helper for updating one file of expectations.

#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/expectations/files.h"

namespace tandem {

// Returns the file's text after an update, when no other file of expectations applies.
inline absl::StatusOr<std::string> UpdatedFile(std::string_view text, const std::string& file_name,
                                               const std::vector<v1::Job>& jobs,
                                               const std::set<std::string>& to_record) {
  const auto updated = UpdateExpectationFiles({{file_name, std::string(text)}}, jobs, to_record);
  if (!updated.ok()) return updated.status();
  return updated->files[0].text;
}

}  // namespace tandem
