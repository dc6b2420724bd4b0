#pragma once

#include <string>

#include "absl/status/status.h"
#include "worker/job/measurement.h"
#include "worker/job/result_recorder.h"

namespace tandem {

// Runs one case: takes every measure that the job asks for, at one shape.
class CaseRun {
 public:
  CaseRun(const CaseContext& context, std::string shape, v1::Result& result);

  // Does the next step, which is at most the work of one pair of subjects.
  absl::Status Advance();
  bool done() const { return done_; }

 private:
  absl::Status MeasureCoverage();
  absl::Status CountInstructions();
  absl::Status Localize();

  const CaseContext& context_;
  v1::Result& result_;
  ResultRecorder recorder_;
  Measurement measurement_;
  bool done_ = false;
};

// Sets the result's status, and its error if there was one.
void SetOutcome(const absl::Status& status, v1::Result& result);

}  // namespace tandem
