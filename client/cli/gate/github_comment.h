// Keeps one comment on a pull request up to date.

#pragma once

#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "base/http_client.h"

namespace tandem {

struct PullRequest {
  // Reads the variables of GitHub Actions. A `number` of 0 means the workflow run's pull request.
  static absl::StatusOr<PullRequest> FromEnvironment(int number);

  Url api;
  std::string token;
  // OWNER/NAME.
  std::string repository;
  int number = 0;
  // The author of comments made with an app's token. Such a token cannot ask for its own name.
  std::string app_login;
};

// Replaces the comment that this token's user made with the same `key`, or else adds one.
absl::Status PostComment(const PullRequest& pull, const std::string& key,
                         const std::string& markdown, const std::stop_token& stop);

}  // namespace tandem
