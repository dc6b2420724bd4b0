// Slurm, through its commands.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/slurm/worker_supply.h"

namespace tandem {

// This user's jobs of that name, with those that have ended for as long as Slurm remembers them.
absl::StatusOr<std::vector<Allocation>> ListSlurmJobs(const std::string& name);

// The command that SubmitSlurmJob takes.
std::vector<std::string> SbatchCommand(const std::string& name,
                                       const std::vector<std::string>& options,
                                       const std::filesystem::path& script);

// Returns the job's id. The job inherits none of tandem's credentials.
absl::StatusOr<std::string> SubmitSlurmJob(const std::vector<std::string>& sbatch_command);

// Spares those that have started meanwhile.
absl::Status CancelPendingSlurmJobs(const std::vector<std::string>& ids);

}  // namespace tandem
