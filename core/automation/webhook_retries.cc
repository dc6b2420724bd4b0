#include "core/automation/webhook_retries.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"

namespace tandem {
namespace {

constexpr absl::Duration kFirstDelay = absl::Seconds(1);
constexpr absl::Duration kMaxDelay = absl::Minutes(10);
constexpr absl::Duration kMaxRetryAfter = absl::Hours(1);

absl::Duration ParseRetryAfter(std::string_view retry_after, absl::Time now) {
  if (int64_t seconds = 0; absl::SimpleAtoi(retry_after, &seconds)) return absl::Seconds(seconds);
  absl::Time time;
  const bool dated = absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", retry_after, &time, nullptr);
  return dated ? time - now : absl::ZeroDuration();
}

}  // namespace

bool IsWorthRetrying(int http_status) {
  constexpr int kRequestTimeout = 408;
  constexpr int kTooManyRequests = 429;
  constexpr int kServerError = 500;
  return http_status == kRequestTimeout || http_status == kTooManyRequests ||
         http_status >= kServerError;
}

absl::Duration RetryDelay(int64_t failures, std::string_view retry_after, absl::Time now) {
  const absl::Duration doubled = kFirstDelay * std::exp2(static_cast<double>(failures - 1));
  return std::max(std::min(doubled, kMaxDelay),
                  std::min(ParseRetryAfter(retry_after, now), kMaxRetryAfter));
}

}  // namespace tandem
