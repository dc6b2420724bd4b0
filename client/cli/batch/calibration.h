// What jobs that compare a program with itself say about a device.

#pragma once

#include <string>
#include <vector>

#include "client/cli/job/job_json.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// The measured jobs of one cell of the matrix on one device. Errors are fractions.
struct NoiseFloor {
  // The first of them.
  v1::Job example;
  int jobs = 0;
  // How many of their intervals hold 1.
  int covering = 0;
  double rms_error = 0;
  double worst_error = 0;
  double bias = 0;
  double mean_half_width = 0;
  double mean_seconds = 0;
};

std::vector<NoiseFloor> FindNoiseFloors(const std::vector<v1::Job>& jobs);

std::string NoiseReport(const std::vector<NoiseFloor>& floors);
Json ToJson(const std::vector<NoiseFloor>& floors);

}  // namespace tandem
