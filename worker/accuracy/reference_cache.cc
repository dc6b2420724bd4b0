#include "worker/accuracy/reference_cache.h"

#include <map>

#include "absl/status/status_macros.h"
#include "base/files.h"
#include "base/ids.h"
#include "worker/job/output_files.h"

namespace tandem {

std::optional<Outputs> ReferenceCache::Find(const std::string& key) const {
  const fs::path entry = folder_ / key;
  const absl::StatusOr<std::string> index_bytes = ReadFile(entry / "index");
  v1::CheckReply index;
  if (!index_bytes.ok() || !index.ParseFromString(*index_bytes)) return std::nullopt;
  absl::StatusOr<Outputs> outputs = OpenOutputs(entry / "elements", index.outputs());
  // A damaged reference would widen the limits by which a candidate is judged.
  const absl::StatusOr<std::string> digest = DigestOfFile(entry / "elements");
  if (!outputs.ok() || !digest.ok() || ReadFile(entry / "digest") != digest) {
    RemoveTree(entry);
    return std::nullopt;
  }
  std::error_code ignored;
  fs::last_write_time(entry, fs::file_time_type::clock::now(), ignored);
  return *std::move(outputs);
}

void ReferenceCache::Add(const std::string& key, const Outputs& outputs,
                         const fs::path& file) const {
  std::error_code error;
  if (fs::file_size(file, error) > max_bytes_) return;
  v1::CheckReply index;
  index.mutable_outputs()->Add(outputs.leaves.begin(), outputs.leaves.end());
  CreateFolderOnce(folder_ / key, [&](const fs::path& draft) -> absl::Status {
    fs::copy_file(file, draft / "elements", error);
    ABSL_RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), "cannot copy"));
    ABSL_ASSIGN_OR_RETURN(const std::string digest, DigestOfFile(file));
    ABSL_RETURN_IF_ERROR(WriteFile(draft / "digest", digest));
    return WriteFileDurably(draft / "index", index.SerializeAsString());
  }).IgnoreError();
  Evict();
}

void ReferenceCache::Evict() const {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  std::error_code error;
  for (const fs::path& entry : ListFolder(folder_)) {
    newest_first.emplace(fs::last_write_time(entry, error), entry);
  }
  uint64_t kept_bytes = 0;
  for (const auto& [time, entry] : newest_first) {
    const uint64_t bytes = fs::file_size(entry / "elements", error);
    if (!error) kept_bytes += bytes;
    if (kept_bytes > max_bytes_) RemoveTree(entry);
  }
}

}  // namespace tandem
