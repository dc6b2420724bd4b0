#pragma once

#include <vector>

#include "client/cli/connection/connection.h"
#include "client/cli/on_call/reports.h"

namespace tandem {

// It never fails, as a report is worth having without them: a coordinator of release 0.3 has none,
// and any other trouble is said.
JobNotices NoticesOn(Connection& connection, const std::vector<v1::Job>& jobs);

// As PrintBatch, with the notices.
void ReportBatch(Connection& connection, const std::vector<v1::Job>& jobs, bool json,
                 const std::vector<v1::Warning>& warnings = {});

}  // namespace tandem
