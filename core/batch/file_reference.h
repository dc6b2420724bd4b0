// Finds and checks the user's files that a batch names, as in "file:PATH:FUNCTION".

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

inline constexpr std::string_view kFilePrefix = "file:";
// This prefix marks an artifact that is already on the worker.
inline constexpr std::string_view kWorkerPrefix = "worker:";
inline constexpr size_t kMaxBatchFileBytes = size_t{16} << 20;
// This limits one chunk of a source tree, and roughly the chunks of one call.
inline constexpr size_t kMaxChunkBytes = size_t{8} << 20;

struct FileReference {
  std::string path;
  std::string function;

  // Returns nothing unless `text` has the form "file:PATH:FUNCTION".
  static std::optional<FileReference> Parse(std::string_view text);
  std::string ToString() const;
};

struct NamedFile {
  // The file's name, as the batch spells it.
  std::string name;
  // The first field that names the file, such as "models[2]".
  std::string field;
};

std::vector<NamedFile> FilesNamedBy(const v1::BatchSpec& spec);

// Checks that every named file was sent, and that no file could land outside its job's folder.
absl::Status CheckFiles(const v1::BatchSpec& spec,
                        const google::protobuf::RepeatedPtrField<v1::File>& files);

bool StaysInsideFolder(std::string_view relative_path);

}  // namespace tandem
