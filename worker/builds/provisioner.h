#pragma once

#include <map>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "tandem/v1/worker.pb.h"
#include "worker/builds/build_cache.h"
#include "worker/builds/provision_command.h"
#include "worker/daemon/attempt_feed.h"
#include "worker/device/core_reservation.h"

namespace tandem {

// The key is the commit.
using Builds = std::map<std::string, Build>;

// Provides the builds of the commits that a job's sides run.
struct Provisioner {
  ProvisionCommand command;
  ProvisionCommand::Options options;
  BuildCache::Options cache;

  // Builds the baseline first, so that a failure of the candidate implies that the baseline built.
  absl::StatusOr<Builds> Provide(const v1::Lease& lease, CoreReservation& reservation,
                                 AttemptFeed& feed, const std::stop_token& stop) const;
};

// Returns a JobError of the kind BUILD. A build that both sides share counts as the candidate's.
absl::Status BuildError(const v1::JobSpec& spec, const std::string& commit,
                        std::string_view message, std::string_view log = "");

}  // namespace tandem
