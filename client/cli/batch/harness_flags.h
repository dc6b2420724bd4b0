#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/command.h"
#include "core/batch/batch_file.h"

namespace tandem {

inline constexpr const char* kHarnessGroup = "As in PyTorch's harness (see docs/from-pytorch.md)";

// Applies the common flags of PyTorch's benchmarks/dynamo scripts to a batch.
class HarnessFlags {
 public:
  // Call this after BatchFlags::AddMatrixTo, since these flags exclude some of the matrix's flags.
  void AddTo(CLI::App& parser);

  absl::Status Apply(BatchFile& batch) const;

  bool accuracy() const { return accuracy_; }
  bool performance() const { return performance_; }

 private:
  void ApplyWords(BatchFile& batch) const;
  absl::Status ApplyCompilerSwitches(BatchFile& batch) const;
  absl::Status ApplyOnly(BatchFile& batch) const;
  absl::Status ApplyFilters(BatchFile& batch) const;

  bool accuracy_ = false;
  bool performance_ = false;
  // The values that shorthands stand for, by tandem's own flag: --amp adds amp under --dtype.
  std::map<std::string, std::vector<std::string>> words_;
  bool disable_cudagraphs_ = false;
  bool cpp_wrapper_ = false;
  std::optional<std::string> only_;
  std::vector<std::string> kept_;
  std::vector<std::string> dropped_;
};

}  // namespace tandem
