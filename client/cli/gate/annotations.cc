// Writes the gate's report as GitHub workflow commands, which show as annotations.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/cli/gate/reports.h"
#include "client/cli/gate/wording.h"
#include "core/text/text.h"

namespace tandem {
namespace {

namespace wording = gate_wording;

// GitHub shows at most this many annotations of each level for a step.
constexpr size_t kMaxAnnotationsPerLevel = 10;
constexpr size_t kMaxAnnotationLineBytes = 1000;

std::string EscapeData(std::string_view text) {
  return absl::StrReplaceAll(wording::Clipped(Printable(text), kMaxAnnotationLineBytes),
                             {{"%", "%25"}});
}

std::string EscapeProperty(std::string_view text) {
  return absl::StrReplaceAll(EscapeData(text), {{":", "%3A"}, {",", "%2C"}});
}

// Returns the part of a workflow command that follows the level.
std::string Annotation(std::string_view title, const std::vector<std::string>& lines) {
  return absl::StrCat("title=", EscapeProperty(title), "::",
                      absl::StrJoin(lines, "%0A", [](std::string* data, const std::string& line) {
                        *data += EscapeData(line);
                      }));
}

std::string Annotation(const v1::Finding& finding, const GateReportOptions& options) {
  std::vector<std::string> lines = wording::DetailsOf(finding);
  const std::string rerun = wording::RerunCommand(finding, options);
  if (!rerun.empty()) lines.push_back("Rerun: " + rerun);
  const v1::Deviation& deviation = finding.deviation();
  const std::string place =
      deviation.file().empty()
          ? ""
          : absl::StrCat("file=", EscapeProperty(absl::StripPrefix(deviation.file(), "./")),
                         ",line=", deviation.line(), ",");
  return place +
         Annotation(absl::StrCat(wording::ClassOf(finding), ": ", wording::JobLabel(finding)),
                    lines);
}

void AppendLevel(std::string_view level, std::vector<std::string> annotations, size_t room,
                 std::string& text) {
  if (annotations.size() > room) {
    const size_t more = annotations.size() - room + 1;
    annotations.resize(room);
    annotations.back() = Annotation("tandem gate", {absl::StrCat(more, " more are in the log")});
  }
  for (const std::string& each : annotations) absl::StrAppend(&text, "::", level, " ", each, "\n");
}

}  // namespace

std::string GateAnnotations(const v1::GateReport& report, const GateReportOptions& options) {
  using Kind = wording::Section::Kind;
  std::vector<std::string> incidents;
  for (const v1::Incident& incident : report.incidents()) {
    std::vector<std::string> lines = {wording::Describe(incident)};
    if (!incident.link().empty()) lines.push_back(incident.link());
    incidents.push_back(Annotation("Open incident", lines));
  }
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  std::vector<std::string> notices;
  for (const v1::Finding& finding : report.findings()) {
    const Kind kind = wording::KindOf(finding);
    auto& level = kind <= Kind::kMissing ? errors : (kind == Kind::kUnrelated ? notices : warnings);
    level.push_back(Annotation(finding, options));
  }
  std::string text;
  const size_t for_incidents = std::min(incidents.size(), kMaxAnnotationsPerLevel / 2);
  AppendLevel("warning", incidents, for_incidents, text);
  AppendLevel("error", errors, kMaxAnnotationsPerLevel, text);
  AppendLevel("warning", warnings, kMaxAnnotationsPerLevel - for_incidents, text);
  AppendLevel("notice", notices, kMaxAnnotationsPerLevel, text);
  return text;
}

}  // namespace tandem
