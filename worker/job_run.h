#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>

#include "tandem/v1/worker.pb.h"
#include "worker/attempt_feed.h"
#include "worker/environments.h"
#include "worker/reference_cache.h"

namespace tandem {

// What a worker lends to each job.
struct JobResources {
  const v1::Worker& worker;
  Environments& environments;
  const ReferenceCache& references;
  std::filesystem::path scratch_folder;
  uint64_t memory_limit_bytes = 0;
};

// Runs one attempt to its result, whatever the model does. Empty if it was told to stop first. No
// process or file of the attempt's is left afterwards.
std::optional<v1::Result> RunJob(const v1::Lease& lease, const JobResources& resources,
                                 AttemptFeed& feed, const std::stop_token& stop);

}  // namespace tandem
