// tandem's own file of expectations.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/expectation.pb.h"
#include "yaml-cpp/yaml.h"

namespace tandem::expectations {

inline constexpr const char* kListKey = "expectations";

// The document itself, or in a mapping the value of that key, however it is spelled.
std::optional<YAML::Node> ListIn(const YAML::Node& document);

// A list of entries, bare or under `expectations`.
absl::StatusOr<std::vector<v1::Expectation>> ReadYaml(const std::string& text,
                                                      const std::string& file_name);

}  // namespace tandem::expectations
