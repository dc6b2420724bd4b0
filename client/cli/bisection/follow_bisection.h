// Waiting for a bisection, and answering with it.

#pragma once

#include <string>

#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/worker/host_flags.h"
#include "tandem/v1/bisect.pb.h"

namespace tandem {

// Refuses to go on where this command's own workers would have to build commits, and cannot.
absl::Status CheckCanBuild(const Connection& connection, const HostFlags& host);

absl::StatusOr<v1::Bisection> GetBisection(Connection& connection, const std::string& id);

void PrintBisection(const v1::Bisection& search, bool json);

// Tells of each step until it has ended, with workers of our own if the connection is embedded,
// and then prints it.
absl::StatusOr<Exit> FollowBisection(Connection& connection, v1::Bisection search,
                                     const HostFlags& host, bool json);

}  // namespace tandem
