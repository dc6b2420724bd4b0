// Tests the checks on timed calls: their sampled outputs, and the worker's own clock.

#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/accuracy/elements.h"
#include "core/accuracy/timed_outputs.h"
#include "core/timing/unclaimed_time.h"
#include "core/timing/warm_up.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

using testing::HasSubstr;

Outputs OutputsOf(const std::vector<float>& values) {
  return {.leaves = {Proto<v1::Output>(
              absl::StrCat("name: 'output' dtype: 'float32' shape: ", values.size()))},
          .read = [values](uint64_t offset, std::span<char> buffer) {
            std::memcpy(buffer.data(), &values[offset / sizeof(float)], buffer.size());
            return absl::OkStatus();
          }};
}

v1::CallSummary SummaryOf(std::string_view values) {
  return Proto<v1::CallSummary>(
      absl::StrCat("outputs { name: 'output' elements: 100 values: [", values, "] }"));
}

TEST(SampleLimits, AllowForTheErrorsOfJudgedCallsAndNoMore) {
  SampleLimits limits(1e-4, /*low_precision=*/false);
  ASSERT_OK(limits.Learn(OutputsOf({1, -1}), OutputsOf({1, -1})));
  EXPECT_EQ(limits.Mismatch(SummaryOf("1, 0"), SummaryOf("1.0001, 0.00005")), "");
  EXPECT_EQ(limits.Mismatch(SummaryOf("1, 0"), SummaryOf("1, 0.01")),
            "output holds 0.01 where the baseline's holds 0");

  ASSERT_OK(limits.Learn(OutputsOf({1, -1}), OutputsOf({1.01, -1})));
  EXPECT_EQ(limits.Mismatch(SummaryOf("1, 0"), SummaryOf("1, 0.01")), "");
  EXPECT_NE(limits.Mismatch(SummaryOf("1, 0"), SummaryOf("1, 0.03")), "");
}

TEST(SampleLimits, AllowForTheElementsThatASketchKeepsFromATimedCall) {
  const auto sketch_with = [](double sample) {
    const SketchHeader header{.samples = {sample}};
    std::vector<float> numbers(sizeof(header) / sizeof(float) + 2, 1);
    std::memcpy(numbers.data(), &header, sizeof(header));
    Outputs outputs = OutputsOf(numbers);
    outputs.leaves[0].set_sketch_values(2);
    return outputs;
  };
  SampleLimits limits(1e-4, /*low_precision=*/false);
  ASSERT_OK(limits.Learn(sketch_with(0), sketch_with(0)));
  EXPECT_NE(limits.Mismatch(SummaryOf("1"), SummaryOf("1.01")), "");
  ASSERT_OK(limits.Learn(sketch_with(1), sketch_with(1.01)));
  EXPECT_EQ(limits.Mismatch(SummaryOf("1"), SummaryOf("1.01")), "");
}

TEST(SampleLimits, NothingMayBeMissingOrNanUnlikeTheBaselines) {
  const SampleLimits limits(1e-4, /*low_precision=*/false);
  EXPECT_EQ(limits.Mismatch(SummaryOf("nan, inf"), SummaryOf("nan, inf")), "");
  EXPECT_NE(limits.Mismatch(SummaryOf("1"), SummaryOf("nan")), "");
  EXPECT_NE(limits.Mismatch(SummaryOf("inf"), SummaryOf("1")), "");
  EXPECT_THAT(limits.Mismatch(SummaryOf("1, 2"), SummaryOf("1")), HasSubstr("elements"));
  EXPECT_EQ(limits.Mismatch(SummaryOf("1"), {}), "output is missing");
}

TEST(ExtraTime, WorkOutsideTheCallsIsChargedAndANeighboursSpikeIsNot) {
  const TimeUsed baseline{{0.001, 0.001, 0.001, 0.001}, 0.4, 0.404};
  EXPECT_EQ(TimeOutsideCalls(baseline, {{0.001, 0.0015, 0.004, 0.001}, 0.4}).factor, 1);
  // Each sample ran for 0.1 s, and the candidate claims half of that.
  EXPECT_NEAR(TimeOutsideCalls(baseline, {{0.051, 0.051, 0.051, 0.051}, 0.2}).factor, 2, 0.03);
  // The candidate claims no time for one sample.
  EXPECT_NEAR(TimeOutsideCalls(baseline, {{0.001, 0.001, 0.101, 0.001}, 0.3}).factor, 4 / 3.0,
              0.02);
}

TEST(ExtraTime, CoresBeyondTheJobsThreadsAndTheBaselinesAreCharged) {
  const TimeUsed one_core{{0}, 1, 1};
  const TimeUsed two_cores{{0}, 1, 2};
  EXPECT_EQ(TimeOnOtherThreads(one_core, two_cores, 1).factor, 2);
  EXPECT_EQ(TimeOnOtherThreads(one_core, two_cores, 2).factor, 1);
  EXPECT_EQ(TimeOnOtherThreads(two_cores, two_cores, 1).factor, 1);
}

TEST(Stalls, ARegularSeriesIsFoundAmongANeighbours) {
  std::vector<double> seconds(130, 0.002);
  for (const size_t call : {11, 57, 66}) seconds[call] = 0.02;
  EXPECT_EQ(FindStalls(seconds).period, 0);
  for (const size_t call : {39, 79, 119}) seconds[call] = 0.04;
  EXPECT_EQ(FindStalls(seconds).period, 40);
}

}  // namespace
}  // namespace tandem
