// tandem's own file of expectations.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/expectation.pb.h"

namespace tandem::expecting {

inline constexpr const char* kListKey = "expectations";

// A list of entries, bare or under `expectations`.
absl::StatusOr<std::vector<v1::Expectation>> ReadYaml(const std::string& text,
                                                      const std::string& file_name);

}  // namespace tandem::expecting
