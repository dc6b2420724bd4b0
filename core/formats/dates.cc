#include "core/formats/dates.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "core/text/text.h"

namespace tandem {
namespace {

using Formats = std::span<const std::string_view>;

// In these formats, a space matches any amount of white space, including none.
constexpr auto kPlainDates = std::to_array<std::string_view>(
    {"%E4Y-%m-%d", "%E4Y/%m/%d", "%E4Y.%m.%d", "%E4Y%m%d", "%d.%m.%E4Y", "%d.%m.%y", "%d %b %E4Y",
     "%d-%b-%E4Y", "%d-%b-%y", "%b %d %E4Y", "%a %d %b %E4Y", "%a %b %d %E4Y"});
constexpr auto kDayFirstDates =
    std::to_array<std::string_view>({"%d/%m/%E4Y", "%d-%m-%E4Y", "%d/%m/%y"});
constexpr auto kMonthFirstDates =
    std::to_array<std::string_view>({"%m/%d/%E4Y", "%m-%d-%E4Y", "%m/%d/%y"});
constexpr auto kClocks =
    std::to_array<std::string_view>({"%ET%H:%M:%E*S", " %H:%M:%E*S", "", "%ET%H:%M", " %H:%M",
                                     "%ET%H%M%S", " %I:%M:%S %p", " %I:%M %p"});
constexpr std::string_view kGitDate = "%a %b %d %H:%M:%S %E4Y";

// Accepts 1970 to about 2200. Any other year comes from a misreading or a placeholder.
bool IsPlausible(absl::Time time) {
  return time >= absl::UnixEpoch() && time < absl::UnixEpoch() + absl::Hours(24 * 365 * 230);
}

std::optional<absl::Time> Read(const std::string& format, std::string_view text) {
  absl::Time time;
  const bool read = absl::ParseTime(absl::StrCat(format, " %Ez"), text, &time, nullptr) ||
                    absl::ParseTime(format, text, &time, nullptr);
  return read && IsPlausible(time) ? std::optional(time) : std::nullopt;
}

// Tries `last`, the previous format that matched, first: a file spells all its dates alike.
std::optional<absl::Time> ReadAny(Formats dates, std::string_view text, std::string& last) {
  if (const auto time = Read(last, text)) return time;
  for (const std::string_view date : dates) {
    for (const std::string_view clock : kClocks) {
      // Without a space between them, "1/2/2410:30" would be a date and a time.
      if (clock.starts_with(' ') && text.find(' ') == std::string_view::npos) continue;
      std::string format = absl::StrCat(date, clock);
      if (const auto time = Read(format, text)) {
        last.swap(format);
        return time;
      }
    }
  }
  return std::nullopt;
}

// Reads Unix seconds, Unix milliseconds or a spreadsheet's count of days, from about 1980 to 2100.
std::optional<absl::Time> ReadCount(double count) {
  constexpr double kSpreadsheetEpoch = 25569;
  if (count > 3e4 && count < 7e4) {
    return absl::FromUnixSeconds(std::llround((count - kSpreadsheetEpoch) * 86400));
  }
  if (count > 3e8 && count < 4e9) return absl::FromUnixMicros(std::llround(count * 1e6));
  if (count > 3e11 && count < 4e12) return absl::FromUnixMicros(std::llround(count * 1e3));
  return std::nullopt;
}

std::string Simplified(std::string_view text) {
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(text), {{", ", " "},
                                                                {" at ", " "},
                                                                {"UTC", ""},
                                                                {"GMT", ""},
                                                                {"\u00a0", " "},
                                                                {"\u202f", " "},
                                                                {"1st", "1"},
                                                                {"2nd", "2"},
                                                                {"3rd", "3"},
                                                                {"th ", " "},
                                                                {"th, ", " "},
                                                                {"Sept ", "Sep "}});
}

}  // namespace

absl::StatusOr<int64_t> ParseDate(std::string_view text, DateOrder order) {
  thread_local std::array<std::string, 3> last = {"%E4Y-%m-%d", "%d/%m/%E4Y", "%m/%d/%E4Y"};
  const std::string date = Simplified(text);
  std::optional<absl::Time> time;
  if (double count = 0; absl::SimpleAtod(date, &count)) time = ReadCount(count);

  const size_t separator = date.find_first_not_of("0123456789");
  const bool either_order = (separator == 1 || separator == 2) && separator + 1 < date.size() &&
                            (date[separator] == '/' || date[separator] == '-') &&
                            absl::ascii_isdigit(date[separator + 1]);
  if (either_order) {
    const auto day_first =
        order == DateOrder::kMonthFirst ? std::nullopt : ReadAny(kDayFirstDates, date, last[1]);
    const auto month_first =
        order == DateOrder::kDayFirst ? std::nullopt : ReadAny(kMonthFirstDates, date, last[2]);
    if (day_first && month_first && day_first != month_first) {
      return absl::FailedPreconditionError(
          absl::StrCat("the date '", Printable(text),
                       "' is ambiguous: the day or the month may come first; write YYYY-MM-DD"));
    }
    time = day_first ? day_first : month_first;
  } else if (!time) {
    time = ReadAny(kPlainDates, date, last[0]);
    if (!time) time = Read(std::string(kGitDate), date);
  }
  if (time) return absl::ToUnixMicros(*time);
  return absl::InvalidArgumentError(absl::StrCat(
      "'", Printable(text), "' is not a date; write one such as 2024-03-31 or 2024-03-31T14:30Z"));
}

std::string FormatDate(int64_t microseconds) {
  return absl::FormatTime("%Y-%m-%d%ET%H:%M:%E*SZ", absl::FromUnixMicros(microseconds),
                          absl::UTCTimeZone());
}

}  // namespace tandem
