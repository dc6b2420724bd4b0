// Submits a follow-up: a batch that the coordinator creates to settle a question.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/auth/roles.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

class Coordinator;

struct FollowUp {
  std::string project;
  // The idempotency key. Submitting the same key again returns the first batch.
  std::string key;
  std::string name;
  std::string priority;
  v1::Commit commit;
  std::vector<v1::JobSpec> jobs;
  google::protobuf::RepeatedPtrField<v1::File> files;
};

// Returns the batch's id.
absl::StatusOr<std::string> Submit(Coordinator& coordinator, const FollowUp& follow_up,
                                   const Caller& caller);

}  // namespace tandem
