#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "tandem/v1/worker.pb.h"
#include "worker/accuracy/reference_cache.h"
#include "worker/builds/provisioner.h"
#include "worker/daemon/attempt_feed.h"
#include "worker/device/core_turns.h"
#include "worker/device/device_probe.h"
#include "worker/job/source_tree.h"
#include "worker/process/environments.h"
#include "worker/process/job_user.h"

namespace tandem {

// A device's measured peaks, by all that they depend on, so that every curve is held to the same.
using PeakCache = std::map<std::string, v1::Peak>;

// What a worker lends to each job.
struct JobResources {
  const v1::Worker& worker;
  Environments& environments;
  const ReferenceCache& references;
  PeakCache& peaks;
  // Null for a worker that builds no commits.
  const Provisioner* provisioner = nullptr;
  CoreTurns& turns;
  std::filesystem::path scratch_folder;
  std::filesystem::path chunk_cache;
  uint64_t memory_limit_bytes = 0;
  DeviceProbe& probe;
  // For every result.
  std::map<std::string, std::string> conditions;
  std::optional<JobUser> user;
  // Where to make each attempt's cgroup; empty for none.
  std::filesystem::path cgroup;
};

// Runs one attempt to its result and artifacts, whatever the model does. There is no result if it
// was told to stop first. No process or file of the attempt's is left afterwards. A device that
// is sick before or after it makes the result an infrastructure error.
v1::FinishAttemptRequest RunJob(const v1::Lease& lease, const JobResources& resources,
                                const TreeReader::Fetch& fetch, AttemptFeed& feed,
                                const std::stop_token& stop);

}  // namespace tandem
