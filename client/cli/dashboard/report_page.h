#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/embedded_file.h"
#include "tandem/v1/dashboard.pb.h"

namespace tandem {

// One page that loads nothing else, from the dashboard's report.js and app.css.
absl::StatusOr<std::string> ReportPage(const v1::BatchReport& report,
                                       std::span<const EmbeddedFile> web_files);

}  // namespace tandem
