// The dashboard's built-in files, and the one-page report that is made from them.

#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/embedded_file.h"
#include "tandem/v1/dashboard.pb.h"

namespace tandem {

// Returns the dashboard's files, which the build makes from client/web and embeds in the program.
std::span<const EmbeddedFile> WebFiles();

// Returns the report as a self-contained HTML page, with the dashboard's report.js and app.css
// inlined.
absl::StatusOr<std::string> ReportPage(const v1::BatchReport& report,
                                       std::span<const EmbeddedFile> web_files);

}  // namespace tandem
