// Fuzzes the accuracy check. The input's parts are a tolerance, then a baseline run, a candidate
// run, a reference run and a jittered run. A run has a line "DTYPE GROUP OFFSET SIZE..." for each
// leaf, a blank line, and the bytes of its outputs file. A run without a blank line has the leaves
// of the previous run.

#include <sys/mman.h>

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/fd.h"
#include "core/accuracy/accuracy.h"
#include "tests/fuzz/target.h"
#include "worker/job/output_files.h"

namespace tandem {
namespace {

using Leaves = google::protobuf::RepeatedPtrField<v1::Output>;

Leaves LeavesOf(std::string_view lines) {
  Leaves leaves;
  for (const std::string_view line : absl::StrSplit(lines, '\n')) {
    // Real leaves arrive in JSON, so they are always UTF-8.
    std::istringstream words(ToValidUtf8(line));
    std::string dtype;
    std::string group;
    uint64_t offset = 0;
    words >> dtype >> group >> offset;
    v1::Output& leaf = *leaves.Add();
    leaf.set_name(absl::StrCat("output", leaves.size()));
    leaf.set_dtype(dtype == "-" ? "" : dtype);
    leaf.set_group(group == "-" ? "" : group);
    leaf.set_offset(offset);
    for (int64_t size = 0; words >> size;) leaf.add_shape(size);
  }
  return leaves;
}

Outputs Open(std::string_view run, Leaves& leaves) {
  if (const size_t blank = run.find("\n\n"); blank != std::string_view::npos) {
    leaves = LeavesOf(run.substr(0, blank));
    run.remove_prefix(blank + 2);
  }
  const Fd file(memfd_create("outputs", MFD_CLOEXEC));
  CHECK_OK(WriteAll(file.get(), run));
  return OpenOutputs(absl::StrCat("/proc/self/fd/", file.get()), leaves).value();
}

void Fuzz(std::string_view input) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(input, absl::MaxSplits(kBetweenParts, 4));
  AccuracyRule rule;
  if (parts.size() < 3 || !absl::SimpleAtod(parts[0], &rule.tolerance)) return;
  if (!(rule.tolerance >= 0 && rule.tolerance <= 1)) return;
  if (input.size() % 2 == 0) rule.min_cosine = 0.99;
  std::vector<Outputs> runs;
  Leaves leaves;
  for (size_t i = 1; i < parts.size(); ++i) runs.push_back(Open(parts[i], leaves));
  const ExpectedOutputs expected{.baseline = runs.data(),
                                 .reference = runs.size() > 2 ? &runs[2] : nullptr,
                                 .jittered = runs.size() > 3 ? &runs[3] : nullptr};

  if (const auto accuracy = JudgeOutputs(runs[1], expected, rule); accuracy.ok()) {
    CheckCanBeSent(*accuracy);
    CHECK((accuracy->verdict() == v1::VERDICT_FAIL) == (accuracy->outputs_failed() > 0));
  }
  if (const auto found = FindFirstDivergence(runs[1], expected, rule); found.ok()) {
    CheckCanBeSent(*found);
  }
  if (const auto own = JudgeOutputs(runs[0], expected, rule); own.ok()) {
    CHECK(own->verdict() != v1::VERDICT_FAIL) << "the baseline's own " << own->explanation();
  }
}

}  // namespace
}  // namespace tandem

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tandem::Fuzz(tandem::TextOf(data, size));
  return 0;
}
