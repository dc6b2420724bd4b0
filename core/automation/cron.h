#pragma once

#include <bitset>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem {

// A parsed cron expression, which finds the next time at which a schedule fires.
class Cron {
 public:
  // Parses five fields (minute, hour, day of the month, month, day of the week) or a word such as
  // "@daily". Refuses an expression that never matches, such as one for 30 February.
  static absl::StatusOr<Cron> Parse(std::string_view text);

  // Returns the first matching time after `time`. When the clocks change, a skipped time matches at
  // the change, and a repeated time matches once, unless the hour field starts with "*".
  absl::Time NextAfter(absl::Time time, const absl::TimeZone& zone) const;

 private:
  struct Field {
    std::bitset<60> values;
    bool starred = false;
  };

  bool MatchesDay(absl::CivilDay day) const;
  // Returns the day's first matching time after `time`, or InfiniteFuture.
  absl::Time FirstOn(absl::CivilDay day, absl::Time time, const absl::TimeZone& zone) const;

  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;
};

}  // namespace tandem
