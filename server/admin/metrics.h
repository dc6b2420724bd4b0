#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/time/time.h"

namespace prometheus {
class Histogram;
}  // namespace prometheus

namespace tandem {

class Coordinator;

// A coordinator's figures for Prometheus; docs/operations.md lists them. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void CountCommit(absl::Duration length);

  // In the text format.
  std::string Page(Coordinator& coordinator, uint64_t refused_calls) const;

 private:
  std::unique_ptr<prometheus::Histogram> commit_seconds_;
};

}  // namespace tandem
