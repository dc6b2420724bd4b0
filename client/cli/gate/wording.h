// What every form of a gate's report says. Nothing here is escaped.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/cli/gate/reports.h"

namespace tandem::gate_wording {

struct Section {
  // In the order of a report.
  enum class Kind { kBlocking, kMissing, kIgnored, kOutdated, kUnrelated };

  Kind kind;
  std::string_view title;
  std::vector<const v1::Finding*> findings;
};

Section::Kind KindOf(const v1::Finding& finding);

// Those that have findings.
std::vector<Section> SectionsOf(const v1::GateReport& report);

// "tandem gate (nightly)".
std::string GateName(const GateReportOptions& options);

// "blocked by 2 findings".
std::string Verdict(const v1::GateReport& report);

// "12 jobs of commit 0123456789, with the merge base 9876543210".
std::string Scope(const v1::GateReport& report);

// "Open incident 3: TITLE (opened by NAME, 2026-01-02 03:04 UTC)", without the link.
std::string Describe(const v1::Incident& incident);

// "new failure".
std::string ClassOf(const v1::Finding& finding);

// "timm/resnet18 inductor float32 inference cpu".
std::string SubjectOf(const v1::Finding& finding);

// Who ignored it, what happened, the evidence, and the line to change.
std::vector<std::string> DetailsOf(const v1::Finding& finding);

// Empty for a job that was never submitted.
std::string RerunCommand(const v1::Finding& finding, const GateReportOptions& options);

// With "…" in place of what goes beyond `max_bytes`.
std::string Clipped(std::string_view text, size_t max_bytes);

}  // namespace tandem::gate_wording
