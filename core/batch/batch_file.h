#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

inline constexpr size_t kMaxBatchTextBytes = size_t{1} << 20;

// A batch as its file has it. The keys and their types are checked here, by reflection on
// BatchSpec, and the values by NormalizeBatch.
struct BatchFile {
  std::string file_name;
  v1::BatchSpec spec;
  // The line of each field, by a path such as "overrides[0].match.model".
  std::map<std::string, int> lines;

  // Reads YAML or JSON. An error starts with "FILE:LINE: ".
  static absl::StatusOr<BatchFile> Parse(std::string_view file_name, std::string_view text);

  // Reads a shared file of overrides: a list of them, bare or under `overrides`.
  static absl::StatusOr<BatchFile> ParseOverrides(std::string_view file_name,
                                                  std::string_view text);

  // Puts "FILE:LINE: " before an error that starts with the path of a field of this file.
  absl::Status Locate(const absl::Status& field_error) const;

  // Removes a key and its lines, as a flag is about to give it another value.
  void Forget(const std::string& key);
};

}  // namespace tandem
