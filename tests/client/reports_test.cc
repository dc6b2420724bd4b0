#include "client/cli/history/reports.h"

#include "client/cli/batch/calibration.h"
#include "client/cli/batch/report.h"
#include "client/cli/bisection/bisection_report.h"
#include "client/cli/job/explanation.h"
#include "client/cli/job/job_json.h"
#include "client/cli/job/job_text.h"
#include "client/cli/output/table.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

v1::Job JobWithSpeedup(double value) {
  auto job = Proto<v1::Job>("id: 'b-1' status: JOB_STATUS_OK spec {model: 'm' mode: 'inference'}");
  v1::Estimate& speedup = *job.mutable_result()->mutable_speedup();
  speedup.set_value(value);
  speedup.set_low(value - 0.02);
  speedup.set_high(value + 0.02);
  return job;
}

TEST(Table, AlignsByCharactersAndDropsEmptyColumns) {
  Table table({{"a"}, {"unused"}, {"n", true}});
  table.AddRow({"µ×", "", "1"});
  table.AddRow({"x", "", "100"});
  EXPECT_EQ(table.ToString(), "a     n\nµ×    1\nx   100\n");
}

TEST(JobText, AnIntervalIsRoundedOutwards) {
  EXPECT_EQ(FormatSpeedup(Proto<v1::Estimate>("value: 1.42 low: 1.389 high: 1.451")),
            "1.42× [1.38, 1.46]");
  EXPECT_EQ(FormatSpeedup(Proto<v1::Estimate>("value: 1.0012 low: 0.9958 high: 1.0061")),
            "1.001× [0.995, 1.007]");
}

TEST(JobText, TimesHaveThreeFigures) {
  EXPECT_EQ(FormatSeconds(14.23), "14.2 s");
  EXPECT_EQ(FormatSeconds(0.0009999), "1.00 ms");
  EXPECT_EQ(FormatSeconds(2.5e-6), "2.50 µs");
}

TEST(Report, AModelsTextCannotDriveTheTerminal) {
  const auto job =
      Proto<v1::Job>(R"(id: 'b-1' status: JOB_STATUS_FAILED activity: '\033[2J' result {
      error {kind: ERROR_KIND_CRASH message: 'a\033[2J' log_tail: 'b\033[2J\r'} warnings {message: '\033'}})");
  const std::string report = BatchReport("b", {job});
  EXPECT_THAT(report, HasSubstr("b-1 crash: a"));
  EXPECT_EQ(report.find_first_of("\033\r"), std::string::npos);
}

TEST(Json, WhatWasNotMeasuredIsNullAndAMeasuredZeroIsNot) {
  const Json json = ToJson(Proto<v1::Job>("status: JOB_STATUS_FAILED result {graph_breaks: 0}"));
  for (const char* key : {"speedup", "latency_ms", "throughput", "compile_seconds",
                          "peak_memory_bytes", "memory_ratio", "recompiles", "commit"}) {
    EXPECT_TRUE(json.at(key).is_null()) << key;
  }
  EXPECT_EQ(json.at("graph_breaks"), 0);
  EXPECT_EQ(json.at("warnings"), Json::array());
}

TEST(Report, LabelsFallbacksAndUnusualMethods) {
  const auto report = [](std::string_view text) {
    return BatchReport("b", {Proto<v1::Job>(text)});
  };
  EXPECT_THAT(report("result {fallback: 'no graph' latency_ms {median: 2}}"),
              HasSubstr("ran as eager   2.00 ms"));
  EXPECT_THAT(report("result {speedup {value: 1.5} warnings {kind: 'partly_compiled'}}"),
              HasSubstr("1.5× partly compiled"));
  EXPECT_THAT(report("spec {tuning: true}"), HasSubstr("tuning: true"));
  EXPECT_THAT(report("result {timing {pairs: 5}}"), HasSubstr("tandem 0.4's method"));
  EXPECT_THAT(report("result {conditions {key: 'fallback_random' value: 'true'}}"),
              HasSubstr("fallback_random"));
  EXPECT_THAT(report("result {timing {method: 2}}"), testing::Not(HasSubstr("measured with")));
}

TEST(Report, ShowsLatencyIntervalsTheSpreadAndTheBreakEven) {
  const auto job = Proto<v1::Job>(R"(result {
      latency_ms {median: 5 low: 4 high: 6 mean: 5.5} compile_seconds: 1 break_even_calls: 200
      timing {method: 2 pairs: 5 lowest_pair_speedup: 1.9 highest_pair_speedup: 2.1
              checked_calls: 40}})");
  EXPECT_THAT(BatchReport("b", {job}), HasSubstr("200 calls"));
  const std::string text = Explain(job);
  EXPECT_THAT(text, HasSubstr("median 5.00 ms [4.00 ms, 6.00 ms], mean 5.50 ms"));
  EXPECT_THAT(text, HasSubstr("5, with speedups from 1.900× to 2.100×"));
  EXPECT_THAT(text, HasSubstr("checked calls     40"));
  const Json json = ToJson(job);
  EXPECT_EQ(json["latency_ms"]["low"], 4);
  EXPECT_EQ(json["latency_ms"]["high"], 6);
  EXPECT_EQ(json["break_even_calls"], 200);
  EXPECT_EQ(json["timing"]["highest_pair_speedup"], 2.1);
}

TEST(Report, ASweepWithAFallbackKeepsItsLatencyAndHasNoGeomean) {
  const std::string report = BatchReport("b", {Proto<v1::Job>(R"(spec {model: 'op/add'} result {
      fallback: 'at 16: no graph'
      cases {status: JOB_STATUS_OK shape: '8' speedup {value: 2} latency_ms {median: 1}}
      cases {status: JOB_STATUS_OK shape: '16' fallback: 'no graph' latency_ms {median: 3}}})")});
  EXPECT_THAT(report, HasSubstr("3.00 ms  ran as eager"));
  EXPECT_THAT(report, testing::Not(HasSubstr("geomean")));
}

TEST(Report, ASummaryMarksTheChangeOfMethod) {
  const std::string text = SummaryReport(Proto<v1::SummarizeResponse>(
      "rows {group {method: 'turns_untuned'}} rows {group {method: 'turns_v2'}}"));
  EXPECT_THAT(text, HasSubstr("turns_untuned: measured with tandem 0.4's method.\n"));
  EXPECT_THAT(text, HasSubstr("The timing method changed"));
}

TEST(Calibration, CountsErrorAndCoverageOverMeasuredJobs) {
  const auto floors = FindNoiseFloors({JobWithSpeedup(1.01), JobWithSpeedup(0.93), v1::Job()});
  ASSERT_EQ(floors.size(), 1);
  EXPECT_EQ(floors[0].jobs, 2);
  EXPECT_EQ(floors[0].covering, 1);
  EXPECT_NEAR(floors[0].rms_error, 0.05, 1e-9);
  EXPECT_NEAR(floors[0].worst_error, 0.07, 1e-9);
  EXPECT_NEAR(floors[0].bias, -0.03, 1e-9);
}

TEST(BisectionReport, ShowsATimingOnlyWhereASlowdownMayBeSought) {
  const auto step =
      Proto<v1::BisectionStep>("outcome: STEP_OUTCOME_OK slowdown_percent {value: 0.8}");
  EXPECT_THAT(StepLine(step, v1::SYMPTOM_UNSPECIFIED), HasSubstr(": 0.8% slower"));
  EXPECT_THAT(StepLine(step, v1::SYMPTOM_SLOWDOWN), HasSubstr(": 0.8% slower"));
  EXPECT_THAT(StepLine(step, v1::SYMPTOM_CRASH), HasSubstr(": ok"));
}

}  // namespace
}  // namespace tandem
