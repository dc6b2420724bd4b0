#include "server/bisection/announcements.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/bisection/summary.h"
#include "core/history/confirmation.h"
#include "core/job/fallback.h"
#include "core/text/display.h"
#include "core/text/text.h"
#include "core/timing/method.h"
#include "core/timing/slowdown.h"

namespace tandem {
namespace {

constexpr int kMaxChangesTold = 10;

std::string Named(const v1::Commit& commit) {
  return absl::StrCat(ShortCommit(commit.id()), commit.subject().empty() ? "" : " ",
                      commit.subject());
}

std::string LineOf(const v1::Change& change) {
  const v1::Series& series = change.series();
  std::string line = series.model();
  for (const std::string& part :
       {series.shape(), series.backend(), series.dtype(), series.mode(), series.device()}) {
    if (!part.empty()) absl::StrAppend(&line, " ", part);
  }
  if (const auto method = Method::Parse(series.method()); method && !method->Labels().empty()) {
    absl::StrAppend(&line, " (", method->InWords(), ")");
  }
  if (change.metric() == kRanEager) return line + ": it now falls back to eager";
  absl::StrAppendFormat(&line, ": %s %.4g → %.4g", change.metric(), change.before(),
                        change.after());
  if (change.has_percent()) absl::StrAppend(&line, " (", FormatSize(change), ")");
  if (change.confirmation() == kConfirmed) {
    absl::StrAppend(&line, "; a paired rerun confirms it, at ",
                    FormatSlowdown(change.paired_slowdown_percent()));
  } else if (!change.confirmation().empty()) {
    absl::StrAppend(&line, "; unconfirmed");
  }
  return line;
}

}  // namespace

Announcement AnnouncementOf(const v1::Bisection& ended) {
  Announcement news{.event = kBisectionEvent,
                    .project = ended.project(),
                    .lines = {absl::StrCat("Bisection ", ended.id(), ": ", ended.summary())},
                    .facts = {{"bisection_id", ended.id()}, {"state", Word(ended.state())}}};
  if (ended.has_culprit()) {
    news.lines.push_back(Named(ended.culprit()));
    news.facts["culprit"] = ended.culprit().id();
  }
  if (ended.has_error()) news.lines.push_back(bisection::FormatError(ended.error()));
  if (ended.has_slowdown_percent())
    news.facts["slowdown_percent"] = ended.slowdown_percent().value();
  if (!ended.alert_commit().empty()) news.facts["alert_commit"] = ended.alert_commit();
  news.lines.insert(news.lines.end(), ended.notes().begin(), ended.notes().end());
  news.lines.push_back("tandem bisections show " + ended.id());
  return news;
}

Announcement AnnouncementOf(const std::string& project, const v1::Alert& alert) {
  Announcement news{
      .event = kAlertEvent,
      .project = project,
      .lines = {absl::StrCat("Alert: ", Counted(alert.changes_size(), "change"), " at ",
                             Named(alert.commit()))},
      .facts = {{"commit", alert.commit().id()}, {"changes", int64_t{alert.changes_size()}}}};
  if (!alert.confirmation().empty()) news.facts["confirmation"] = alert.confirmation();
  for (int i = 0; i < alert.changes_size() && i < kMaxChangesTold; ++i) {
    news.lines.push_back(LineOf(alert.changes(i)));
  }
  if (alert.changes_size() > kMaxChangesTold) {
    news.lines.push_back(absl::StrCat("and ", alert.changes_size() - kMaxChangesTold, " more"));
  }
  return news;
}

}  // namespace tandem
