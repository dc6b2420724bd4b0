// The files of a git checkout and of its commits. Paths are relative to `root`, the checkout's top.

#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace tandem {

// Of the checkout around the working directory. Empty if there is none.
fs::path CheckoutRoot();

// The tops of this checkout and of the repository's other worktrees, in that order.
absl::StatusOr<std::vector<std::string>> AllCheckouts(const fs::path& root);

struct GitObject {
  std::string mode;
  std::string id;
  std::string path;

  bool is_submodule() const { return mode == "160000"; }
  std::string key() const { return mode + id; }
};

absl::StatusOr<std::vector<GitObject>> ObjectsOfCommit(const fs::path& root,
                                                       const std::string& commit);

// With those of submodules.
absl::StatusOr<std::vector<std::string>> TrackedPaths(const fs::path& root);

// Ignored ones too. A folder that has no tracked file stands for all that is in it.
absl::StatusOr<std::vector<std::string>> UntrackedPaths(const fs::path& root);

// Whether a tracked file, here or in a submodule, is not as it is in HEAD.
absl::StatusOr<bool> HasUncommittedEdits(const fs::path& root);

// The tracked files whose edits git has been told to overlook, as by --skip-worktree.
absl::StatusOr<std::set<std::string>> OverlookedPaths(const fs::path& root);

// The files whose copy in the checkout may not be the commit's.
absl::StatusOr<std::set<std::string>> PathsThatDifferFrom(const fs::path& root,
                                                          const std::string& commit);

// Writes the commit's version of these files below `scratch`, through filters such as that of LFS.
// Returns the folder that has them. The checkout and its index stay as they are.
absl::StatusOr<fs::path> CheckOut(const fs::path& root, const std::string& commit,
                                  const std::set<std::string>& paths, const fs::path& scratch);

}  // namespace tandem
