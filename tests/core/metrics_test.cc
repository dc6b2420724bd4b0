#include "core/history/metrics.h"

#include <map>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tandem {
namespace {

TEST(MetricTable, EveryRowGoesFromAResultToARecord) {
  for (const MetricDefinition& metric : AllMetrics()) {
    SCOPED_TRACE(metric.name);
    EXPECT_EQ(FindMetric(metric.name), &metric);
    if (metric.result_path.empty()) continue;
    v1::Result result;
    result.set_status(v1::JOB_STATUS_OK);
    EXPECT_EQ(metric.Get(result), std::nullopt) << "its field must be optional";
    metric.Set(7, result);
    v1::Record record;
    CopyResultToRecord(result, record);
    EXPECT_EQ(metric.Get(record), 7);
    std::map<std::string_view, double> tracked;
    ForEachMetric(record, "turns_v2", [&](auto name, double value) { tracked[name] = value; });
    EXPECT_EQ(tracked.contains(metric.name), metric.is_tracked());
  }
}

TEST(MetricTable, AnImportedNameThatEndsInACostIsACost) {
  EXPECT_EQ(HigherIsBetter("speedup"), true);
  EXPECT_EQ(HigherIsBetter("latency_ms"), false);
  EXPECT_EQ(HigherIsBetter("decode_latency_ms"), false);
  EXPECT_EQ(HigherIsBetter("graphs"), std::nullopt);
  EXPECT_EQ(HigherIsBetter("score"), std::nullopt);
}

}  // namespace
}  // namespace tandem
