// Estimates a device's noise from jobs that compare a program with itself.

#pragma once

#include <string>
#include <vector>

#include "client/cli/job/job_json.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Summarizes the repeats of one job on one worker. Errors are fractions of the true speedup, 1.
struct NoiseFloor {
  // The first of the jobs.
  v1::Job example;
  int jobs = 0;
  // The number of jobs whose interval contains 1.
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
