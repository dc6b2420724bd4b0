// Which build each side of a job runs in. docs/builds.md has the rules.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/v1/job.pb.h"

namespace tandem {

// Whether a commit may be handed to a --provision command. No such text is an option or a path, or
// means anything to a shell.
bool IsBuildable(std::string_view commit);
inline constexpr std::string_view kBuildableRule =
    "up to 128 letters, digits, '.', '_', '+' and '-', starting with a letter or digit";

// Gives a new job its batch's commit, to run in where it can and to be verified against.
void AskForBuild(const v1::BatchSpec& batch, const std::string& commit, v1::JobSpec& job);

// Gives a new job the trees of its batch. `baseline_tree` is that of a baseline's own commit.
void UseSources(const v1::Sources& sources, const std::string& tree,
                const std::string& baseline_tree, v1::JobSpec& job);

// The commit in whose build a side of a settled job runs. Empty if it runs in its environment.
std::string BuiltCommit(const v1::JobSpec& job, const v1::SideSpec& side);

// Whether the sides of a settled job may have other code for the model.
bool RunsTwoCommits(const v1::JobSpec& job);

// Whether a queued job's baseline goes with its candidate into the preferred build.
bool BaselineFollowsCandidate(const v1::JobSpec& job);

// Afterwards BuiltCommit says where each side runs.
v1::JobSpec SettleBuilds(v1::JobSpec job, bool worker_builds_commits);

// Holds a queued job to the builds that it had in an earlier attempt.
void KeepBuildsOf(const v1::JobSpec& settled, v1::JobSpec& job);

// What to tell whoever reruns such a job, if none of the workers can make its builds; else empty.
std::string BuildNote(const v1::JobSpec& settled, const std::vector<const v1::Worker*>& workers);

// If two attempts of a job found different PyTorches under the same name.
std::optional<v1::Warning> OtherBuildWarning(const v1::Result& earlier, const v1::Result& later);

// Whether PyTorch's git version is this commit, which may be abbreviated.
bool IsCommit(std::string_view git_version, std::string_view commit);

// Such a failure says nothing about the worker.
bool IsAboutTheBuild(v1::ErrorKind kind);

}  // namespace tandem
