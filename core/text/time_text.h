// Times in words, from microseconds since 1970.

#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"

namespace tandem {

// "2026-03-01T14:05:09Z".
inline std::string FormatMoment(int64_t time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMicros(time), absl::UTCTimeZone());
}

// "2026-03-01 14:05 UTC", for a sentence.
inline std::string FormatMinute(int64_t time) {
  return absl::FormatTime("%Y-%m-%d %H:%M UTC", absl::FromUnixMicros(time), absl::UTCTimeZone());
}

}  // namespace tandem
