// Parses YAML or JSON text into a tree. Each error starts with "FILE:LINE: ".

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "yaml-cpp/yaml.h"

namespace tandem {

inline constexpr int kMaxYamlNodes = 200'000;

// Returns the error "FILE:LINE: MESSAGE", or the message alone if the text has no file name.
absl::Status ErrorAt(std::string_view file_name, int line, std::string_view message);
int LineOf(const YAML::Mark& mark);
// Names a node for an error message, as in "a list" or "'abc'".
std::string DescribeNode(const YAML::Node& node);

// Returns the file's one document, or a null node if the file is empty. The nodes' lines are the
// file's, but their offsets may not be.
absl::StatusOr<YAML::Node> LoadYaml(std::string_view file_name, std::string_view text);

// Parses like LoadYaml, but keeps the nodes' offsets in `text`. It therefore refuses lone carriage
// returns and JSON's surrogate pairs.
absl::StatusOr<YAML::Node> LoadYamlAsWritten(std::string_view file_name, std::string_view text);

}  // namespace tandem
