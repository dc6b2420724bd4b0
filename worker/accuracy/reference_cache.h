#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/accuracy/accuracy.h"

namespace tandem {

// Outputs of reference runs, by a key of all that they depend on. Workers may share the folder. The
// least recently used go when it passes its limit.
class ReferenceCache {
 public:
  ReferenceCache(std::filesystem::path folder, uint64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<Outputs> Find(const std::string& key) const;

  // Copies the outputs in `file`. Best effort.
  void Add(const std::string& key, const Outputs& outputs, const std::filesystem::path& file) const;

 private:
  void Evict() const;

  std::filesystem::path folder_;
  uint64_t max_bytes_;
};

}  // namespace tandem
