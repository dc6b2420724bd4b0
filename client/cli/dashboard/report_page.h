#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/embedded_file.h"
#include "tandem/v1/dashboard.pb.h"

namespace tandem {

// Returns the report as a self-contained HTML page, with the dashboard's report.js and app.css
// inlined.
absl::StatusOr<std::string> ReportPage(const v1::BatchReport& report,
                                       std::span<const EmbeddedFile> web_files);

}  // namespace tandem
