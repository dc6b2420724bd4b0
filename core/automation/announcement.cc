#include "core/automation/announcement.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"
#include "nlohmann/json.hpp"

namespace tandem {
namespace {

constexpr size_t kMaxLines = 20;
constexpr size_t kLongestLine = 400;

// Slack needs <@...> for a mention, but Mattermost and others take a bare @name.
std::string WithoutMentions(std::string_view text) {
  constexpr std::string_view kZeroWidthSpace = "\u200b";
  std::string safe;
  char previous = ' ';
  for (const char character : text) {
    safe += character;
    if (character == '@' && !absl::ascii_isalnum(previous)) safe += kZeroWidthSpace;
    previous = character;
  }
  return safe;
}

std::string Escaped(std::string_view line) {
  const std::string cut = absl::StrCat(ToValidUtf8(line.substr(0, kLongestLine)),
                                       line.size() > kLongestLine ? "…" : "");
  return absl::StrReplaceAll(WithoutMentions(Printable(cut)),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

std::string TextOf(const Announcement& announcement) {
  std::vector<std::string> lines = announcement.lines;
  if (lines.size() > kMaxLines) {
    lines.resize(kMaxLines);
    lines.push_back(absl::StrCat("and ", announcement.lines.size() - kMaxLines, " more"));
  }
  for (std::string& line : lines) line = Escaped(line);
  const std::string project =
      announcement.project == kDefaultProject || announcement.project.empty()
          ? ""
          : Escaped(absl::StrCat("[", announcement.project, "] "));
  return absl::StrCat(project, absl::StrJoin(lines, "\n"));
}

}  // namespace

std::string WebhookBody(const Announcement& announcement, std::string_view id) {
  nlohmann::json facts = nlohmann::json::object();
  for (const auto& [name, fact] : announcement.facts) {
    facts[name] = std::visit([](const auto& value) { return nlohmann::json(value); }, fact);
  }
  facts["id"] = id;
  facts["event"] = announcement.event;
  facts["project"] = announcement.project;
  const nlohmann::json body = {{"text", TextOf(announcement)},
                               {"mrkdwn", false},
                               {"unfurl_links", false},
                               {"tandem", facts}};
  return body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace tandem
