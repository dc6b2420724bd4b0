// Fuzzes reading and updating expectations. The input is read both as YAML and as a table.

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "core/batch/vocabulary.h"
#include "core/expectations/files.h"
#include "google/protobuf/util/message_differencer.h"
#include "tests/fuzz/target.h"
#include "tests/support/updated_file.h"

namespace tandem {
namespace {

v1::Job Passed(const std::string& model) {
  v1::Job job;
  job.set_id(model);
  job.mutable_spec()->set_model(model);
  job.mutable_spec()->mutable_candidate()->mutable_backend()->set_name("inductor");
  job.mutable_spec()->set_dtype("float32");
  job.mutable_spec()->set_mode("inference");
  job.mutable_device()->set_kind("cpu");
  v1::Result& result = *job.mutable_result();
  result.set_status(v1::JOB_STATUS_OK);
  result.mutable_accuracy()->set_verdict(v1::VERDICT_PASS);
  result.mutable_speedup()->set_value(1.2);
  result.set_graph_breaks(3);
  result.mutable_instructions()->mutable_call()->set_steady(5000);
  return job;
}

std::vector<v1::Job> Jobs() {
  std::vector<v1::Job> jobs = {Passed("a"), Passed("b"), Passed("c")};
  *jobs[2].mutable_result() = ResultOfError(v1::ERROR_KIND_CRASH, "it broke");
  return jobs;
}

void CheckUpdate(std::string_view text, const std::string& file_name) {
  const std::vector<v1::Job> jobs = Jobs();
  const std::set<std::string> to_record = {"c"};
  const absl::StatusOr<std::string> updated = UpdatedFile(text, file_name, jobs, to_record);
  // The update may decline a layout that cannot be edited safely.
  if (absl::IsFailedPrecondition(updated.status()) ||
      absl::StrContains(updated.status().message(), "must be strict YAML")) {
    return;
  }
  CHECK_OK(updated.status());
  CHECK_EQ(UpdatedFile(*updated, file_name, jobs, to_record).value(), *updated);
}

void Fuzz(std::string_view text, const std::string& file_name) {
  const auto entries = ReadExpectations(text, file_name);
  if (!entries.ok()) {
    CHECK(entries.status().message().starts_with(file_name + ":")) << entries.status();
    return CheckRefusal(entries.status());
  }
  for (const v1::Expectation& entry : *entries) CheckCanBeSent(entry);
  if (const auto saved = AsWindowsSaves(text)) {
    const std::vector<v1::Expectation> again = ReadExpectations(*saved, file_name).value();
    CHECK(again.size() == entries->size());
    for (size_t i = 0; i < again.size(); ++i) {
      CHECK(google::protobuf::util::MessageDifferencer::Equals(again[i], (*entries)[i]));
    }
  }
  CheckUpdate(text, file_name);
}

}  // namespace
}  // namespace tandem

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const char* name : {"e.yaml", "e.csv"}) tandem::Fuzz(tandem::TextOf(data, size), name);
  return 0;
}
