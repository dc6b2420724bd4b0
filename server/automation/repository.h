// Asks git for the newest commit of a schedule's branch.

#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

absl::Status CheckBranch(const std::string& branch);
// Accepts an absolute path, or a URL without a password.
absl::Status CheckRepository(const std::string& repository);

// Returns the branch's newest commit. Both names must have passed the checks above. A folder is
// read in place; from a URL, only two commits are fetched. Every error but CANCELLED is returned as
// FAILED_PRECONDITION, because a client would mistake other codes for an outage.
absl::StatusOr<v1::Commit> NewestCommitIn(const std::string& repository, const std::string& branch,
                                          absl::FunctionRef<bool()> cancelled,
                                          absl::Duration timeout = absl::Seconds(50));

}  // namespace tandem
