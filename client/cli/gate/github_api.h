// GitHub's REST API, within its rate limits.

#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/http_client.h"
#include "client/cli/output/json.h"

namespace tandem {

// How long to wait before repeating a request that was refused for going over a limit, after
// `earlier_refusals` of it. Empty for any other response.
std::optional<absl::Duration> RateLimitDelay(const HttpResponse& response, int earlier_refusals,
                                             absl::Time now);

class GitHubApi {
 public:
  struct Answer {
    Json body;
    // The URL of the next page; empty on the last.
    std::string next;
  };

  // `root` is such as https://api.github.com. The token goes to no other origin.
  GitHubApi(Url root, std::string token, std::stop_token stop)
      : root_(std::move(root)), token_(std::move(token)), stop_(std::move(stop)) {}

  // `path` is below the root, or a URL that an answer gave. A refusal is UNAUTHENTICATED,
  // PERMISSION_DENIED, NOT_FOUND, RESOURCE_EXHAUSTED once waiting would take too long, or
  // UNAVAILABLE if the fault is GitHub's.
  absl::StatusOr<Answer> Call(const std::string& method, const std::string& path,
                              const Json& body = nullptr);

 private:
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request);
  absl::Status WaitForLimit();
  absl::Status Refusal(const HttpResponse& response) const;

  Url root_;
  std::string token_;
  std::stop_token stop_;
  absl::Duration next_wait_;
  absl::Duration patience_ = absl::Minutes(5);
};

}  // namespace tandem
