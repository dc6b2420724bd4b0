// A gate's report in each of its forms. docs/ci.md describes them.

#pragma once

#include <cstddef>
#include <string>

#include "client/cli/output/json.h"
#include "tandem/v1/gate.pb.h"

namespace tandem {

struct GateReportOptions {
  // Tells this gate from others of the same change. May be empty.
  std::string name;
  // What a command needs to reach the coordinator, such as " --server bench:7070".
  std::string connection_words;
};

std::string GateTerminalReport(const v1::GateReport& report, const GateReportOptions& options);

Json GateJsonReport(const v1::GateReport& report, const GateReportOptions& options);

// Within `max_bytes`, which is at least 8,000; it says how much it had to leave out.
std::string GateMarkdownReport(const v1::GateReport& report, const GateReportOptions& options,
                               size_t max_bytes);

std::string GateJunitReport(const v1::GateReport& report, const GateReportOptions& options);

// GitHub's workflow commands, one to a line.
std::string GateAnnotations(const v1::GateReport& report, const GateReportOptions& options);

}  // namespace tandem
