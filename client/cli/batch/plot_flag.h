#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/command.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// --visualize, for the commands that report on a batch.
class PlotFlag {
 public:
  void AddTo(CLI::App& parser);

  // Does nothing unless the flag was given.
  absl::Status Write(const std::vector<v1::Job>& jobs) const;

 private:
  const CLI::Option* option_ = nullptr;
  std::string file_;
};

}  // namespace tandem
