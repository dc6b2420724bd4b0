#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/auth/roles.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

class Coordinator;

// A batch that the coordinator makes up itself, to settle a question.
struct FollowUp {
  std::string project;
  // An idempotency key: a repeat gives the first batch, even after a restart.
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
