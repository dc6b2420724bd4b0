#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/batch/harness_flags.h"
#include "client/cli/command.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Implements --output, which writes a batch's results in the formats of PyTorch's harness.
class OutputFlag {
 public:
  void AddTo(CLI::App& parser);

  // Does nothing unless the flag was given.
  absl::Status Write(const std::vector<v1::Job>& jobs, const HarnessFlags& harness) const;

 private:
  std::string file_;
};

}  // namespace tandem
