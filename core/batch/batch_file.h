// Reads batch files, for the command line, the coordinator and the built-in suites.

#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

inline constexpr size_t kMaxBatchTextBytes = size_t{1} << 20;

// A parsed batch file. Parsing checks the keys and their types; NormalizeBatch checks the values.
struct BatchFile {
  std::string file_name;
  v1::BatchSpec spec;
  // The line of each field, by a path such as "overrides[0].match.model".
  std::map<std::string, int> lines;

  // Reads YAML or JSON. An error starts with "FILE:LINE: ", unless `file_name` is empty.
  static absl::StatusOr<BatchFile> Parse(std::string_view file_name, std::string_view text);

  // Reads a shared file of overrides: a bare list, or a list under the key `overrides`.
  static absl::StatusOr<BatchFile> ParseOverrides(std::string_view file_name,
                                                  std::string_view text);

  // Puts "FILE:LINE: " before an error that starts with the path of a field of this file.
  absl::Status Locate(const absl::Status& field_error) const;

  // Removes a key and its lines, so that a flag can give the key another value.
  void ClearKey(const std::string& key);
};

}  // namespace tandem
