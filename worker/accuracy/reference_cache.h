#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/accuracy/accuracy.h"

namespace tandem {

// Caches the outputs of reference runs on disk, keyed by everything that they depend on. Workers
// may share the folder. The least recently used entries are evicted beyond `max_bytes`.
class ReferenceCache {
 public:
  ReferenceCache(std::filesystem::path folder, uint64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<Outputs> Find(const std::string& key) const;

  // Copies the outputs in `file` into the cache. Failures are ignored.
  void Add(const std::string& key, const Outputs& outputs, const std::filesystem::path& file) const;

 private:
  void Evict() const;

  std::filesystem::path folder_;
  uint64_t max_bytes_;
};

}  // namespace tandem
