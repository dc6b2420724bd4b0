// History's answers, for people and for scripts. docs/history.md lists the fields.

#pragma once

#include <string>
#include <vector>

#include "client/cli/output/json.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// A row of tandem's own must have its job. The others have a job's fields too.
Json ToJson(const v1::ResultRow& row);
// These take rows newest first, and draw each series' trend beside its newest.
std::string ResultsReport(const std::vector<v1::ResultRow>& rows);
std::string ResultsMarkdown(const std::vector<v1::ResultRow>& rows);
std::string ResultsCsvHeader();
std::string ResultCsvLine(const v1::ResultRow& row);

Json ToJson(const v1::ListAttemptsResponse& job);
std::string AttemptsReport(const v1::ListAttemptsResponse& job);

Json ToJson(const v1::CompareCommitsResponse& comparison);
// Unless `all`, it only counts the series in which nothing happened.
std::string ComparisonReport(const v1::CompareCommitsResponse& comparison, bool all);

Json ToJson(const v1::SummarizeResponse& summary);
std::string SummaryReport(const v1::SummarizeResponse& summary);

Json ToJson(const std::vector<v1::Alert>& alerts);
// Unless `all`, it shows only an alert's largest changes.
std::string AlertsReport(const std::vector<v1::Alert>& alerts, bool all);

}  // namespace tandem
