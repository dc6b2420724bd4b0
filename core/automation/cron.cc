#include "core/automation/cron.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/text/text.h"

namespace tandem {
namespace {

using Values = std::bitset<60>;

// The longest wait is for 29 February on one weekday, across a year such as 2100.
constexpr int kDaysToSearch = 41 * 366;
constexpr int kSunday = 0;
constexpr int kSundayAgain = 7;

struct FieldSyntax {
  std::string_view name;
  int min;
  int max;
  // The names of the values from `min` upward, separated by spaces.
  std::string_view value_names;
};

constexpr std::array<FieldSyntax, 5> kFields = {{
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12,
     "january february march april may june july august september october november december"},
    {"day of the week", kSunday, kSundayAgain,
     "sunday monday tuesday wednesday thursday friday saturday"},
}};

absl::Status FieldError(const FieldSyntax& syntax, std::string_view text, std::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat(syntax.name, ": '", Printable(text), "' ", why));
}

bool ReadNumber(std::string_view text, int& number) {
  return std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &number);
}

absl::StatusOr<int> ParseValue(const FieldSyntax& syntax, std::string_view text) {
  int value = syntax.min;
  for (const std::string_view word : absl::StrSplit(syntax.value_names, ' ', absl::SkipEmpty())) {
    if (text == word || text == word.substr(0, 3)) return value;
    ++value;
  }
  if (ReadNumber(text, value) && value >= syntax.min && value <= syntax.max) return value;
  return FieldError(syntax, text,
                    absl::StrCat("is not a number from ", syntax.min, " to ", syntax.max,
                                 syntax.value_names.empty() ? "" : " or a name such as ",
                                 syntax.value_names.substr(0, 3)));
}

// Adds the values of one list item: "*", "5" or "1-5", optionally followed by "/STEP".
absl::Status AddItem(const FieldSyntax& syntax, std::string_view item, Values& values) {
  const std::vector<std::string_view> parts = absl::StrSplit(item, absl::MaxSplits('/', 1));
  const bool stepped = parts.size() > 1;
  int step = 1;
  if (stepped && (!ReadNumber(parts[1], step) || step < 1 || step > syntax.max + 1)) {
    return FieldError(syntax, item, absl::StrCat("needs a step from 1 to ", syntax.max + 1));
  }
  int first = syntax.min;
  int last = syntax.max;
  if (parts[0] != "*") {
    const std::vector<std::string_view> ends = absl::StrSplit(parts[0], absl::MaxSplits('-', 1));
    ABSL_ASSIGN_OR_RETURN(first, ParseValue(syntax, ends.front()));
    if (ends.size() > 1 || !stepped) {
      ABSL_ASSIGN_OR_RETURN(last, ParseValue(syntax, ends.back()));
    }
  }
  if (syntax.max == kSundayAgain && last == kSunday && first > last) last = kSundayAgain;
  if (first > last) return FieldError(syntax, item, "runs backwards");
  for (int value = first; value <= last; value += step) values.set(value);
  return absl::OkStatus();
}

absl::StatusOr<std::string> ExpandShorthand(std::string_view text) {
  const std::map<std::string, std::string> words = {
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
      {"@weekly", "0 0 * * 0"},  {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"}};
  std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (!lower.starts_with('@')) return lower;
  if (const auto found = words.find(lower); found != words.end()) return found->second;
  std::vector<std::string> valid;
  valid.reserve(words.size());
  for (const auto& [word, fields] : words) valid.push_back(word);
  return absl::InvalidArgumentError(UnknownWord("word", lower, valid));
}

}  // namespace

absl::StatusOr<Cron> Cron::Parse(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const std::string line, ExpandShorthand(text));
  const std::vector<std::string_view> texts =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (texts.size() != kFields.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Printable(text), "' has ", Counted(texts.size(), "field"),
                     ", and needs five: minute, hour, day of the month, month, day of the week"));
  }
  Cron cron;
  const std::array fields = {&cron.minutes_, &cron.hours_, &cron.days_, &cron.months_,
                             &cron.weekdays_};
  for (size_t i = 0; i < fields.size(); ++i) {
    fields[i]->starred = texts[i].starts_with('*');
    for (const std::string_view item : absl::StrSplit(texts[i], ',')) {
      ABSL_RETURN_IF_ERROR(AddItem(kFields[i], item, fields[i]->values));
    }
  }
  if (cron.weekdays_.values[kSundayAgain]) cron.weekdays_.values.set(kSunday);
  if (cron.NextAfter(absl::UnixEpoch(), absl::UTCTimeZone()) != absl::InfiniteFuture()) return cron;
  return absl::InvalidArgumentError(
      absl::StrCat("'", Printable(text), "' never fires: none of its months has that day"));
}

absl::Time Cron::NextAfter(absl::Time time, const absl::TimeZone& zone) const {
  // Clocks that go back at midnight make neighbouring days overlap.
  const absl::CivilDay start = absl::ToCivilDay(time, zone) - 1;
  for (absl::CivilDay day = start; day < start + kDaysToSearch; ++day) {
    const absl::Time first = FirstOn(day, time, zone);
    if (first != absl::InfiniteFuture()) return std::min(first, FirstOn(day + 1, time, zone));
  }
  return absl::InfiniteFuture();
}

bool Cron::MatchesDay(absl::CivilDay day) const {
  // Abseil counts from Monday.
  const bool by_week = weekdays_.values[(static_cast<int>(absl::GetWeekday(day)) + 1) % 7];
  const bool by_month = days_.values[day.day()];
  // As in every cron, if both day fields are restricted, a day needs to match only one of them.
  const bool matches =
      days_.starred || weekdays_.starred ? by_week && by_month : by_week || by_month;
  return matches && months_.values[day.month()];
}

absl::Time Cron::FirstOn(absl::CivilDay day, absl::Time time, const absl::TimeZone& zone) const {
  absl::Time first = absl::InfiniteFuture();
  if (!MatchesDay(day)) return first;
  const auto consider = [&](absl::Time candidate) {
    if (candidate > time) first = std::min(first, candidate);
  };
  for (absl::CivilMinute minute(day); absl::CivilDay(minute) == day; ++minute) {
    if (!hours_.values[minute.hour()] || !minutes_.values[minute.minute()]) continue;
    const absl::TimeZone::TimeInfo info = zone.At(absl::CivilSecond(minute));
    consider(info.kind == absl::TimeZone::TimeInfo::SKIPPED ? info.trans : info.pre);
    if (info.kind == absl::TimeZone::TimeInfo::REPEATED && hours_.starred) consider(info.post);
  }
  return first;
}

}  // namespace tandem
