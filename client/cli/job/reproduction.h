// Running a stored job again.

#pragma once

#include <filesystem>
#include <string>

#include "client/cli/connection/connection.h"
#include "worker/job/source_tree.h"

namespace tandem {

// With its settled settings, its files and its commit.
v1::SubmitBatchRequest RequestToRepeat(const v1::GetJobResponse& original);

// These two are for a shell. The first is --server or --db.
std::string FlagsToReach(const Connection& connection);
std::string CommandToReproduce(const v1::Job& job, const Connection& connection);

// Stores the request's trees with another coordinator. They pass through the folder `scratch`.
absl::Status CopyTrees(const v1::SubmitBatchRequest& request, TreeReader& reader,
                       const fs::path& scratch, Connection& connection);

// Makes a new folder with the batch and its files, and returns the batch's path.
absl::StatusOr<std::filesystem::path> SaveBatch(const v1::SubmitBatchRequest& request,
                                                TreeReader& reader,
                                                const std::filesystem::path& folder);

}  // namespace tandem
