// Reads tandem's own format of expectations, in YAML or JSON.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/expectation.pb.h"
#include "yaml-cpp/yaml.h"

namespace tandem::expectations {

inline constexpr const char* kListKey = "expectations";

// Returns the value of a mapping's `expectations` key, however the key is spelled. Any other
// document is returned as it is.
std::optional<YAML::Node> ListIn(const YAML::Node& document);

// Reads a list of entries, which may be the whole document or the value of `expectations`.
absl::StatusOr<std::vector<v1::Expectation>> ReadYaml(const std::string& text,
                                                      const std::string& file_name);

}  // namespace tandem::expectations
