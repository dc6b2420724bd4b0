// Keeps one comment on a pull request up to date.

#pragma once

#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "base/http_client.h"

namespace tandem {

struct PullRequest {
  // From the variables of GitHub Actions. `number` may be 0 for the run's own.
  static absl::StatusOr<PullRequest> FromEnvironment(int number);

  Url api;
  std::string token;
  // OWNER/NAME.
  std::string repository;
  int number = 0;
  // Who comments with an app's token, which cannot ask for its own name.
  std::string app_login;
};

// Replaces the comment that this token's user made with the same `key`, or else adds one.
absl::Status PostComment(const PullRequest& pull, const std::string& key,
                         const std::string& markdown, const std::stop_token& stop);

}  // namespace tandem
