// A client of GitHub's REST API that keeps within the rate limits.

#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/http_client.h"
#include "client/cli/output/json.h"

namespace tandem {

// Returns how long to wait before repeating a request that hit a rate limit, or nothing for any
// other response. The wait grows with the request's `earlier_refusals`.
std::optional<absl::Duration> RateLimitDelay(const HttpResponse& response, int earlier_refusals,
                                             absl::Time now);

class GitHubApi {
 public:
  struct Answer {
    Json body;
    // The URL of the next page; empty on the last.
    std::string next;
  };

  // `root` is a URL such as https://api.github.com. The token is sent to no other origin.
  GitHubApi(Url root, std::string token, std::stop_token stop)
      : root_(std::move(root)), token_(std::move(token)), stop_(std::move(stop)) {}

  // Sends a request. `path` is relative to the root, or is a URL from an answer. Fails with
  // UNAUTHENTICATED, PERMISSION_DENIED or NOT_FOUND as GitHub says, with RESOURCE_EXHAUSTED if a
  // rate limit lasts too long, and with UNAVAILABLE on a server error.
  absl::StatusOr<Answer> Call(const std::string& method, const std::string& path,
                              const Json& body = nullptr);

 private:
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request);
  absl::Status WaitForLimit();
  absl::Status ErrorOf(const HttpResponse& response) const;

  Url root_;
  std::string token_;
  std::stop_token stop_;
  absl::Duration next_wait_;
  absl::Duration wait_budget_ = absl::Minutes(5);
};

}  // namespace tandem
