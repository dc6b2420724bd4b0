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

// The everyday flags of PyTorch's benchmarks/dynamo scripts, as changes to a batch.
class HarnessFlags {
 public:
  // After the matrix's own flags, as these exclude some of them.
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
  // By tandem's own flag, the values that flags such as --amp stand for.
  std::map<std::string, std::vector<std::string>> words_;
  bool disable_cudagraphs_ = false;
  bool cpp_wrapper_ = false;
  std::optional<std::string> only_;
  std::vector<std::string> kept_;
  std::vector<std::string> dropped_;
};

}  // namespace tandem
