// Builds finished jobs and expectations for tests that compare the two.

#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/batch/vocabulary.h"
#include "core/expectations/files.h"
#include "core/expectations/judge.h"
#include "tests/support/helpers.h"

namespace tandem {

inline constexpr v1::ErrorKind kCrash = v1::ERROR_KIND_CRASH;
inline constexpr v1::ErrorKind kWrong = v1::ERROR_KIND_ACCURACY;

// Returns a job that passed. `cell` is "MODEL [BACKEND [DTYPE [MODE [DEVICE]]]]", and is also the
// job's id. `figures` is a v1::Result in text format.
inline v1::Job Passed(const std::string& cell, std::string_view figures = "") {
  std::vector<std::string> words = absl::StrSplit(cell, ' ');
  const std::vector<std::string> usual = {"", "inductor", "float32", "inference", "cpu"};
  words.insert(words.end(), usual.begin() + words.size(), usual.end());
  v1::Job job;
  job.set_id(cell);
  job.mutable_spec()->set_model(words[0]);
  job.mutable_spec()->mutable_candidate()->mutable_backend()->set_name(words[1]);
  job.mutable_spec()->set_dtype(words[2]);
  job.mutable_spec()->set_mode(words[3]);
  job.mutable_device()->set_kind(words[4]);
  for (const DeviceModel& known : kDeviceModels) {
    if (known.model != words[4]) continue;
    job.mutable_device()->set_kind(known.kind);
    job.mutable_device()->set_model(known.model);
  }
  *job.mutable_result() = Proto<v1::Result>(figures);
  job.mutable_result()->set_status(v1::JOB_STATUS_OK);
  job.mutable_result()->mutable_accuracy()->set_verdict(v1::VERDICT_PASS);
  return job;
}

inline v1::Job Failed(const std::string& cell, v1::ErrorKind kind, std::string_view figures = "") {
  v1::Job job = Passed(cell, figures);
  job.mutable_result()->MergeFrom(ResultOfError(kind, "it broke"));
  return job;
}

inline Expectations Expecting(std::string_view text, const std::string& file_name = "e.yaml") {
  const auto read = ReadExpectations(text, file_name);
  EXPECT_EQ(read.status(), absl::OkStatus()) << text;
  return read.ok() ? Expectations(read->begin(), read->end()) : Expectations();
}

// Returns each of the job's deviations from `expectations` as "LINE: MESSAGE; REMEDY".
inline std::vector<std::string> DeviationLines(const Expectations& expectations,
                                               const v1::Job& job) {
  std::vector<std::string> lines;
  for (const v1::Deviation& found : Deviations(expectations, job)) {
    lines.push_back(absl::StrCat(found.line(), ": ", found.message(), "; ", found.remedy()));
  }
  return lines;
}

}  // namespace tandem
