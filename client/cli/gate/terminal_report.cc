// Writes the gate's report as plain text.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/gate/reports.h"
#include "client/cli/gate/wording.h"
#include "core/text/text.h"

namespace tandem {

namespace wording = gate_wording;

std::string GateTerminalReport(const v1::GateReport& report, const GateReportOptions& options) {
  std::string text;
  // A CI runner reads commands from its log. Break up "##[", which works anywhere. "::" works only
  // at the start of a line, where a user's text never is.
  const auto line = [&](const auto&... parts) {
    absl::StrAppend(
        &text, absl::StrReplaceAll(Printable(absl::StrCat(parts...)), {{"##[", "## ["}}), "\n");
  };
  for (const v1::Incident& incident : report.incidents()) {
    line(wording::Describe(incident), incident.link().empty() ? "" : " ", incident.link());
  }
  if (!report.incidents().empty()) line();
  for (const wording::Section& section : wording::SectionsOf(report)) {
    line(section.title, " (", section.findings.size(), ")");
    for (const v1::Finding* finding : section.findings) {
      line("  ", wording::ClassOf(*finding), ": ", wording::JobLabel(*finding));
      for (const std::string& detail : wording::DetailsOf(*finding)) line("    - ", detail);
      const std::string rerun = wording::RerunCommand(*finding, options);
      if (!rerun.empty()) line("    $ ", rerun);
    }
    line();
  }
  for (const std::string& note : report.notes()) line("Note: ", note);
  line("Checked ", wording::DescribeScope(report), ".");
  line(wording::GateName(options), ": ", wording::DescribeOutcome(report));
  return text;
}

}  // namespace tandem
