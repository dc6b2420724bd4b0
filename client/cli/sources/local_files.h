// The files of this machine that a batch needs. docs/builds.md has the rules.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/sources/tree_sender.h"
#include "core/batch/file_reference.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

class LocalFiles {
 public:
  // A file, or for an entry of `files` a folder or a glob, which the batch names.
  struct Named {
    NamedFile name;
    // What the name is relative to.
    fs::path folder;
  };

  // The batch names none.
  LocalFiles() = default;
  static absl::StatusOr<LocalFiles> Find(const std::vector<Named>& named);

  // The top of the git checkout that has all of them. Empty if there is none.
  const fs::path& checkout() const { return checkout_; }

  // Puts their contents into the request, whose limit they must fit.
  absl::Status Attach(v1::SubmitBatchRequest& request) const;

  // Stores the trees that the request's commits need, and refers to them in the request. A few
  // small files from outside a checkout are attached instead.
  absl::Status Send(TreeSender sender, v1::SubmitBatchRequest& request) const;

 private:
  struct File {
    NamedFile name;
    fs::path path;
    // A folder or a glob brought it.
    bool matched = false;
  };

  std::string Relative(const fs::path& path) const;
  bool FitsIntoRequest() const;
  absl::StatusOr<SourceTree> SendCommits(TreeSender& sender, v1::SubmitBatchRequest& request) const;
  absl::Status AddNamed(TreeSender& sender, const SourceTree& tracked, SourceTree& named) const;
  absl::StatusOr<SourceTree> LinksToUntracked(TreeSender& sender, const SourceTree& named) const;

  std::vector<File> files_;
  // They keep their places below this folder, so that one can import another.
  fs::path root_;
  fs::path checkout_;
};

}  // namespace tandem
