// Asking git for a branch's newest commit.

#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

absl::Status CheckBranch(const std::string& branch);
// An absolute path, or a URL without a password.
absl::Status CheckRepository(const std::string& repository);

// Both have been checked. A folder is read as it is, and from a URL only two commits are fetched.
// Every error but CANCELLED is FAILED_PRECONDITION, as a client would take others for an outage.
absl::StatusOr<v1::Commit> NewestCommitIn(const std::string& repository, const std::string& branch,
                                          absl::FunctionRef<bool()> cancelled,
                                          absl::Duration timeout = absl::Seconds(50));

}  // namespace tandem
