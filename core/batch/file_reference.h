// Users' files, which a batch names as "file:PATH:FUNCTION" and sends along.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

inline constexpr std::string_view kFilePrefix = "file:";
// Starts the path of an artifact that is on the worker already.
inline constexpr std::string_view kWorkerPrefix = "worker:";
inline constexpr size_t kMaxBatchFileBytes = size_t{16} << 20;
// Also about as much as one call carries.
inline constexpr size_t kMaxChunkBytes = size_t{8} << 20;

struct FileReference {
  std::string path;
  std::string function;

  // Empty unless `text` has that form.
  static std::optional<FileReference> Parse(std::string_view text);
  std::string ToString() const;
};

struct NamedFile {
  // As the batch spells it.
  std::string name;
  // The first field that names it, such as "models[2]".
  std::string field;
};

std::vector<NamedFile> FilesNamedBy(const v1::BatchSpec& spec);

// Checks that every named file came along, and that none could land outside its job's folder.
absl::Status CheckFiles(const v1::BatchSpec& spec,
                        const google::protobuf::RepeatedPtrField<v1::File>& files);

bool StaysInsideFolder(std::string_view relative_path);

}  // namespace tandem
