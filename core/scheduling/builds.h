// Decides which build each side of a job runs in. docs/builds.md has the rules.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/v1/job.pb.h"

namespace tandem {

// Returns whether a commit is safe to pass to a --provision command: the text cannot be taken for
// an option, a path or shell syntax.
bool IsBuildable(std::string_view commit);
inline constexpr std::string_view kBuildableRule =
    "up to 128 letters, digits, '.', '_', '+' and '-', starting with a letter or digit";

// Makes a new job prefer the build of its batch's commit, and verify the commit if the batch asks.
void AskForBuild(const v1::BatchSpec& batch, const std::string& commit, v1::JobSpec& job);

// Gives a new job its batch's source trees. `baseline_tree` is for a baseline with its own commit.
void UseSources(const v1::Sources& sources, const std::string& tree,
                const std::string& baseline_tree, v1::JobSpec& job);

// Returns the commit whose build a side of a settled job runs in, or "" for the side's environment.
std::string BuiltCommit(const v1::JobSpec& job, const v1::SideSpec& side);

// Returns whether the two sides of a settled job may run different code for the model.
bool RunsTwoCommits(const v1::JobSpec& job);

// Returns whether a queued job's baseline runs in the candidate's preferred build too.
bool BaselineFollowsCandidate(const v1::JobSpec& job);

// Settles the job's builds for a kind of worker. BuiltCommit then says where each side runs.
v1::JobSpec SettleBuilds(v1::JobSpec job, bool worker_builds_commits);

// Pins a queued job to the builds that an earlier attempt used.
void KeepBuildsOf(const v1::JobSpec& settled, v1::JobSpec& job);

// Returns a note for a rerun if no worker can make the job's builds, and otherwise "".
std::string BuildNote(const v1::JobSpec& settled, const std::vector<const v1::Worker*>& workers);

// Returns a warning if two attempts of a job ran different builds of PyTorch.
std::optional<v1::Warning> OtherBuildWarning(const v1::Result& earlier, const v1::Result& later);

// Returns whether PyTorch's git version is this commit. `commit` may be abbreviated.
bool IsCommit(std::string_view git_version, std::string_view commit);

// Returns whether the error is the build's fault, and so says nothing about the worker.
bool IsBuildError(v1::ErrorKind kind);

// Values of JobSpec.purpose.
inline constexpr std::string_view kConfirmation = "confirmation";
inline constexpr std::string_view kBisection = "bisection";

// Returns the same job at another commit. A baseline that has its own commit keeps that commit. If
// `commit` has no tree, a worker must build it, and the job keeps its own files.
v1::JobSpec JobAtCommit(v1::JobSpec job, const v1::Commit& commit, std::string_view purpose);

// Returns a paired run of the candidate at two commits. A speedup below 1 means `head` is slower.
v1::JobSpec PairedRunOf(v1::JobSpec job, const v1::Commit& base, const v1::Commit& head,
                        std::string_view purpose);

}  // namespace tandem
