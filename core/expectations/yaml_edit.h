#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/expectations/judge.h"

namespace tandem::expectations {

// Changes the text of a file that holds `before`, so that it holds `after` as PlanEntries gives it.
// The result is read back, and is an error if it says anything else, as it may where there are
// anchors and aliases.
absl::StatusOr<std::string> EditYaml(std::string_view bytes, const std::string& file_name,
                                     const Expectations& before, const Expectations& after);

}  // namespace tandem::expectations
