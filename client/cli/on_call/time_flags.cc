#include "client/cli/on_call/time_flags.h"

#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/formats/dates.h"

namespace tandem {

absl::StatusOr<int64_t> ParseTimeFlag(std::string_view flag, std::string_view text,
                                      Direction direction) {
  const std::map<char, absl::Duration> units = {{'s', absl::Seconds(1)},
                                                {'m', absl::Minutes(1)},
                                                {'h', absl::Hours(1)},
                                                {'d', absl::Hours(24)},
                                                {'w', absl::Hours(7 * 24)}};
  const auto unit = text.empty() ? units.end() : units.find(text.back());
  if (double count = 0; unit != units.end() &&
                        absl::SimpleAtod(text.substr(0, text.size() - 1), &count) && count >= 0) {
    const absl::Duration span = unit->second * count;
    return absl::ToUnixMicros(absl::Now() + (direction == Direction::kPast ? -span : span));
  }
  const absl::StatusOr<int64_t> time = ParseDate(text);
  if (time.ok()) return *time;
  return absl::InvalidArgumentError(
      absl::StrCat(flag, ": ", time.status().message(), "; or give a span such as 12h or 7d"));
}

}  // namespace tandem
