// Turns a stored job back into a batch, to run it again or to save it.

#pragma once

#include <filesystem>
#include <string>

#include "client/cli/connection/connection.h"
#include "worker/job/source_tree.h"

namespace tandem {

// Returns a request that repeats the job, with its resolved settings, its files and its commit.
v1::SubmitBatchRequest RequestToRepeat(const v1::GetJobResponse& original);

// These two return text for a shell. FlagsToReach returns the --server or --db flag.
std::string FlagsToReach(const Connection& connection);
std::string CommandToReproduce(const v1::Job& job, const Connection& connection);

// Copies the request's trees to another coordinator, by way of the folder `scratch`.
absl::Status CopyTrees(const v1::SubmitBatchRequest& request, TreeReader& reader,
                       const fs::path& scratch, Connection& connection);

// Makes a new folder with the batch and its files, and returns the batch's path.
absl::StatusOr<std::filesystem::path> SaveBatch(const v1::SubmitBatchRequest& request,
                                                TreeReader& reader,
                                                const std::filesystem::path& folder);

}  // namespace tandem
