#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/connection/connection.h"
#include "worker/job/source_tree.h"

namespace tandem {

// Stores files and trees with a coordinator. It sends only the chunks that the coordinator lacks,
// and holds a few MiB of them at a time.
class TreeSender {
 public:
  explicit TreeSender(Connection& connection) : connection_(connection) {}

  const Connection& connection() const { return connection_; }

  // Reads a file or a link. Its chunks are certain to be stored only after the next Send.
  absl::StatusOr<v1::SourceEntry> Add(const fs::path& file);

  // Returns the tree's digest.
  absl::StatusOr<std::string> Send(const SourceTree& tree);

  // These take the files that git tracks in the checkout at `root`, with those of its submodules,
  // as git would check them out.
  absl::StatusOr<SourceTree> AddCommit(const fs::path& root, const std::string& commit);
  absl::StatusOr<SourceTree> AddWorkingTree(const fs::path& root);

  absl::StatusOr<std::string> SendCommit(const fs::path& root, const std::string& commit);

 private:
  absl::StatusOr<std::string> AddChunk(std::string content);
  absl::Status Flush();

  Connection& connection_;
  // By digest.
  std::map<std::string, std::string> pending_;
  size_t pending_bytes_ = 0;
  std::set<std::string> stored_;
  std::string piece_;
  std::map<fs::path, v1::SourceEntry> by_path_;
  // By the path in the checkout and by git's mode and id, as a filter such as LFS goes by the path.
  std::map<std::pair<fs::path, std::string>, v1::SourceEntry> by_object_;
  std::map<std::pair<fs::path, std::string>, SourceTree> submodules_;
};

// Refuses files that are past the limits of a tree, without reading them.
absl::Status CheckSizeOf(const fs::path& root, const std::vector<std::string>& paths);

}  // namespace tandem
