// What the git checkout around the working directory knows. Outside one, it knows nothing.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

// The full id of a revision such as HEAD~1. Empty if there is none.
std::string ResolveRevision(const std::string& revision);

// What git says if there is a checkout and git cannot read it, as when another user owns it.
std::string WhyGitRefuses();

// Its id, parent, time and subject, and its branch if it is checked out or is on the trunk.
std::optional<v1::Commit> FindCommit(const std::string& revision);

// Its parent, that one's parent and so on, within reason.
std::vector<std::string> FirstParents(const std::string& revision);

// Where a commit left another, or the trunk if that is empty. Empty if git cannot tell.
std::string MergeBase(const std::string& commit, const std::string& other);

// The paths that differ between two commits. If `head` is checked out, edits to it count too.
std::vector<std::string> ChangedFiles(const std::string& base, const std::string& head);

// From `good` to `bad` in the repository at `folder`, each a parent of the next: the first parent,
// wherever that leads to `good`.
absl::StatusOr<std::vector<v1::Commit>> LineOfCommits(const std::string& folder,
                                                      const std::string& good,
                                                      const std::string& bad);

struct Repository {
  std::string trunk;
  // Of every branch and fetched pull request, parents first.
  std::vector<v1::Commit> commits;
};

// Without a `trunk`, that is the origin's default branch, main, master or the one checked out.
absl::StatusOr<Repository> ReadRepository(const std::string& folder, const std::string& trunk);

}  // namespace tandem
