#include "worker/job/job_sources.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/batch/vocabulary.h"
#include "core/scheduling/builds.h"
#include "core/text/text.h"
#include "worker/job/job_error.h"

namespace tandem {
namespace {

// Returns whether a change to the file has no effect until something is built.
bool NeedsBuilding(const fs::path& path) {
  constexpr std::array kCompiled = {".c", ".cc", ".cpp", ".cxx", ".cu",  ".cuh", ".hip",
                                    ".h", ".hh", ".hpp", ".pyx", ".pxd", ".rs",  ".sycl"};
  constexpr std::array kPyTorch = {"torch", "torchgen", "functorch"};
  return std::ranges::count(kCompiled, path.extension().string()) > 0 ||
         std::ranges::count(kPyTorch, path.begin()->string()) > 0;
}

absl::Status CheckBuiltFilesAreIn(const SourceTree& one, const SourceTree& other) {
  for (const auto& [path, entry] : one) {
    if (!NeedsBuilding(path)) continue;
    const auto found = other.find(path);
    if (found != other.end() && std::ranges::equal(entry.chunks(), found->second.chunks()))
      continue;
    return JobError(v1::ERROR_KIND_UNSUPPORTED,
                    absl::StrCat("the two commits differ in ", Printable(ToValidUtf8(path)),
                                 ", which takes effect only in a build; name the command that "
                                 "builds each commit with --provision"));
  }
  return absl::OkStatus();
}

absl::Status CheckNothingNeedsBuilding(const SourceTree& one, const SourceTree& other) {
  ABSL_RETURN_IF_ERROR(CheckBuiltFilesAreIn(one, other));
  return CheckBuiltFilesAreIn(other, one);
}

// Refuses to lend a newly added file to an older commit: the file would bring its faults along.
absl::Status CheckHasNamedFiles(const SourceTree& tree, const SourceTree& submitted,
                                const SourceTree& named) {
  for (const auto& [path, entry] : named) {
    if (submitted.contains(path) && !tree.contains(path)) {
      return JobError(v1::ERROR_KIND_UNSUPPORTED,
                      absl::StrCat("this commit does not have ", Printable(ToValidUtf8(path)),
                                   ", which the batch names"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<JobSources> JobSources::Write(const v1::JobSpec& spec, TreeReader& reader,
                                             const fs::path& folder) {
  JobSources sources;
  if (!spec.has_sources()) return sources;
  sources.root_ = std::make_unique<ScopedFolder>(folder);
  absl::Status status = sources.Fill(spec, reader);
  if (status.ok()) return sources;
  // These errors are the batch's fault, so a retry on another worker would not help.
  if (absl::IsInvalidArgument(status) || absl::IsNotFound(status)) {
    return JobError(v1::ERROR_KIND_NOT_FOUND, ToValidUtf8(status.message()));
  }
  return status;
}

absl::Status JobSources::Fill(const v1::JobSpec& spec, TreeReader& reader) {
  std::map<std::string, SourceTree> trees;
  for (const std::string& digest : {spec.baseline().tree(), spec.candidate().tree()}) {
    if (trees.contains(digest)) continue;
    ABSL_ASSIGN_OR_RETURN(trees[digest], reader.Read(digest));
  }
  ABSL_ASSIGN_OR_RETURN(const SourceTree named, reader.Read(spec.sources().named_tree()));
  const SourceTree& own = trees.at(spec.candidate().tree());
  const bool unbuilt = spec.build_rule() == v1::BUILD_RULE_NEVER;
  if (trees.size() > 1) {
    if (unbuilt) {
      ABSL_RETURN_IF_ERROR(CheckNothingNeedsBuilding(own, trees.at(spec.baseline().tree())));
    }
  } else if (spec.candidate().tree() != spec.sources().submitted_tree()) {
    // A follow-up is running this job at another commit than the submitted one.
    ABSL_ASSIGN_OR_RETURN(const SourceTree submitted, reader.Read(spec.sources().submitted_tree()));
    if (unbuilt) {
      ABSL_RETURN_IF_ERROR(CheckNothingNeedsBuilding(own, submitted));
    }
    if (spec.purpose() == kConfirmation) {
      ABSL_RETURN_IF_ERROR(CheckHasNamedFiles(own, submitted, named));
    }
  }
  ABSL_ASSIGN_OR_RETURN(const SourceTree linked, reader.Read(spec.sources().linked_tree()));
  for (auto& [digest, tree] : trees) {
    for (const SourceTree* shared : {&named, &linked}) {
      for (std::string& path : AddMissingEntries(*shared, tree)) {
        if (RunsTwoCommits(spec)) shared_.push_back(std::move(path));
      }
    }
    const fs::path folder = root_->path() / absl::StrCat("tree-", folders_.size());
    folders_[digest] = folder;
    ABSL_RETURN_IF_ERROR(reader.Write(tree, folder));
  }
  return absl::OkStatus();
}

std::vector<v1::Warning> JobSources::Warnings() const {
  constexpr size_t kMaxNamed = 5;
  const std::set<std::string_view> distinct(shared_.begin(), shared_.end());
  if (distinct.empty()) return {};
  // Keep the order of `shared_`, which starts with the files that the batch names.
  std::vector<std::string> named;
  for (const std::string& path : shared_) {
    if (named.size() < kMaxNamed && std::ranges::count(named, path) == 0) named.push_back(path);
  }
  const size_t more = distinct.size() - named.size();
  return {MakeWarning(
      "shared_files",
      ToValidUtf8(absl::StrCat(
          "the sides share these files, because a side's commit does not have them: ",
          absl::StrJoin(named, ", "), more > 0 ? absl::StrCat(" and ", more, " more") : "")))};
}

}  // namespace tandem
