#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files.h"
#include "tandem/v1/job.pb.h"
#include "worker/job/source_tree.h"

namespace tandem {

// Holds the source trees of a job's sides in a folder, and removes the folder when destroyed.
class JobSources {
 public:
  JobSources() = default;

  // Fails with a JobError if the trees are at fault, or if the sides would share a binary whose
  // sources differ between them.
  static absl::StatusOr<JobSources> Write(const v1::JobSpec& spec, TreeReader& reader,
                                          const fs::path& folder);

  // The key is the digest of a side's tree. Sides that have the same tree share a folder.
  const std::map<std::string, fs::path>& folders() const { return folders_; }

  // Warns of any files that both sides share in a comparison of two commits.
  std::vector<v1::Warning> Warnings() const;

 private:
  absl::Status Fill(const v1::JobSpec& spec, TreeReader& reader);

  std::unique_ptr<ScopedFolder> root_;
  std::map<std::string, fs::path> folders_;
  // The paths that a side got although its commit does not have them.
  std::vector<std::string> shared_;
};

}  // namespace tandem
