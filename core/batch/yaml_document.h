// Turns YAML or JSON text into a tree. An error starts with "FILE:LINE: ".

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "yaml-cpp/yaml.h"

namespace tandem {

inline constexpr int kMaxYamlNodes = 200'000;

absl::Status ErrorAt(std::string_view file_name, int line, std::string_view message);
int LineOf(const YAML::Mark& mark);
// Such as "a list" or "'abc'".
std::string DescribeNode(const YAML::Node& node);

// Null for a file with nothing in it. Takes tabs for indentation where they can mean only one
// thing, and JSON's surrogate pairs. The nodes' lines are the file's, but their columns may not be.
absl::StatusOr<YAML::Node> LoadYaml(std::string_view file_name, std::string_view text);

// Without those allowances, so that the nodes' positions are in `text`.
absl::StatusOr<YAML::Node> LoadYamlAsWritten(std::string_view file_name, std::string_view text);

}  // namespace tandem
