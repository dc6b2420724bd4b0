// Formats the history's answers as text and as JSON. docs/history.md lists the JSON fields.

#pragma once

#include <string>
#include <vector>

#include "client/cli/output/json.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// A measured row must include its job. An imported row gets a job's fields too.
Json ToJson(const v1::ResultRow& row);
// These two take rows newest first, and draw each series' trend beside its newest row.
std::string ResultsReport(const std::vector<v1::ResultRow>& rows);
std::string ResultsMarkdown(const std::vector<v1::ResultRow>& rows);
std::string ResultsCsvHeader();
std::string ResultCsvLine(const v1::ResultRow& row);

Json ToJson(const v1::ListAttemptsResponse& job);
std::string AttemptsReport(const v1::ListAttemptsResponse& job);

Json ToJson(const v1::CompareCommitsResponse& comparison);
// Unless `all` is set, the unchanged series are only counted.
std::string ComparisonReport(const v1::CompareCommitsResponse& comparison, bool all);

Json ToJson(const v1::SummarizeResponse& summary);
std::string SummaryReport(const v1::SummarizeResponse& summary);

Json ToJson(const std::vector<v1::Alert>& alerts);
// Unless `all` is set, only each alert's largest changes are shown.
std::string AlertsReport(const std::vector<v1::Alert>& alerts, bool all);

}  // namespace tandem
