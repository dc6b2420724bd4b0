// Reports a coordinator's state to Prometheus. docs/operations.md lists the series.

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

// Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void CountCommit(absl::Duration length);

  // Returns the body of /metrics, in Prometheus's text format.
  std::string Page(Coordinator& coordinator, uint64_t refused_calls) const;

 private:
  std::unique_ptr<prometheus::Histogram> commit_seconds_;
};

}  // namespace tandem
