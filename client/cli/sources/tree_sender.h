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

// Stores files and trees on a coordinator. It sends only the chunks that the coordinator lacks, and
// buffers a few MiB of chunks at a time.
class TreeSender {
 public:
  explicit TreeSender(Connection& connection) : connection_(connection) {}

  const Connection& connection() const { return connection_; }

  // Reads a file or a link. Its chunks may stay in the buffer until the next Send.
  absl::StatusOr<v1::SourceEntry> Add(const fs::path& file);

  // Stores the tree and all buffered chunks, and returns the tree's digest.
  absl::StatusOr<std::string> Send(const SourceTree& tree);

  // Each adds the tracked files of `root` and its submodules, as git would check them out.
  absl::StatusOr<SourceTree> AddCommit(const fs::path& root, const std::string& commit);
  absl::StatusOr<SourceTree> AddWorkingTree(const fs::path& root);

  absl::StatusOr<std::string> SendCommit(const fs::path& root, const std::string& commit);

 private:
  absl::StatusOr<std::string> AddChunk(std::string content);
  absl::Status Flush();

  Connection& connection_;
  // The chunks that are not yet sent, by digest.
  std::map<std::string, std::string> pending_;
  size_t pending_bytes_ = 0;
  std::set<std::string> stored_;
  std::string buffer_;
  std::map<fs::path, v1::SourceEntry> by_path_;
  // The key is the path with git's mode and id, since a filter such as LFS depends on the path.
  std::map<std::pair<fs::path, std::string>, v1::SourceEntry> by_object_;
  std::map<std::pair<fs::path, std::string>, SourceTree> submodules_;
};

// Fails if the files exceed the limits of a tree. It does not read them.
absl::Status CheckSizeOf(const fs::path& root, const std::vector<std::string>& paths);

}  // namespace tandem
