#include "worker/job_files.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/file_reference.h"

namespace tandem {

absl::Status JobFiles::WriteUserFiles() const {
  for (const v1::File& file : lease_.files()) {
    if (!StaysInsideFolder(file.path())) {
      return absl::InvalidArgumentError(absl::StrCat(file.path(), " is outside the job's folder"));
    }
    ABSL_RETURN_IF_ERROR(WriteFile(CopyOf(file), file.content()));
  }
  return absl::OkStatus();
}

std::string JobFiles::Localize(const std::string& model_or_backend) const {
  const std::optional<FileReference> reference = FileReference::Parse(model_or_backend);
  for (const v1::File& file : lease_.files()) {
    if (reference && reference->path == file.name()) {
      return FileReference{CopyOf(file), reference->function}.ToString();
    }
  }
  return model_or_backend;
}

v1::Backend JobFiles::Localize(v1::Backend backend) const {
  backend.set_backend(Localize(backend.backend()));
  std::string artifact(absl::StripPrefix(backend.artifact(), kWorkerPrefix));
  for (const v1::File& file : lease_.files()) {
    if (file.name() == backend.artifact()) artifact = CopyOf(file);
  }
  backend.set_artifact(artifact);
  return backend;
}

std::string JobFiles::AsUserKnowsIt(const std::string& path) const {
  for (const v1::File& file : lease_.files()) {
    std::error_code ignored;
    if (fs::equivalent(path, CopyOf(file), ignored)) return file.name();
  }
  constexpr std::string_view kPackages = "-packages/";
  const size_t packages = path.rfind(kPackages);
  return packages == std::string::npos ? path : path.substr(packages + kPackages.size());
}

fs::path JobFiles::FolderOfShape(const std::string& shape) const {
  return folder_.path() / absl::StrCat("case", shape);
}

fs::path JobFiles::CompilerCache(std::string_view side) const {
  return folder_.path() / absl::StrCat(side, "-cache");
}

fs::path JobFiles::CompilerTrace(std::string_view side) const {
  return folder_.path() / absl::StrCat(side, "-trace");
}

fs::path JobFiles::NewPath(std::string_view stem, const fs::path& folder) {
  return (folder.empty() ? folder_.path() : folder) / absl::StrCat(stem, "-", ++paths_made_);
}

}  // namespace tandem
