// Plots the results of sweeps as an SVG image.

#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/batch/sweep_report.h"
#include "client/cli/command.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Returns an image with a panel for each chart, showing the rates by shape and the device's peak.
std::string Plot(const std::vector<Chart>& charts);

// Implements --visualize for the commands that report on a batch.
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
