#pragma once

#include <bitset>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem {

// The times that a line of a crontab names.
class Cron {
 public:
  // Five fields (minute, hour, day of the month, month, day of the week) or a word such as
  // "@daily". One that names no day that exists is refused.
  static absl::StatusOr<Cron> Parse(std::string_view text);

  // When the clocks change, a time that is skipped comes at the change. One that is repeated counts
  // once, unless the field of hours starts with "*".
  absl::Time NextAfter(absl::Time time, const absl::TimeZone& zone) const;

 private:
  struct Field {
    std::bitset<60> values;
    bool starred = false;
  };

  bool Names(absl::CivilDay day) const;
  // InfiniteFuture if the day has none after `time`.
  absl::Time FirstOn(absl::CivilDay day, absl::Time time, const absl::TimeZone& zone) const;

  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;
};

}  // namespace tandem
