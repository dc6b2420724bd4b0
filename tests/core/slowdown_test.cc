#include "core/timing/slowdown.h"

#include <cmath>
#include <random>
#include <vector>

#include "tests/support/helpers.h"

namespace tandem {
namespace {

TEST(Slowdown, ThreeRunsGetStudentsInterval) {
  const std::vector<Slowdown> runs = {{0.04, 0.001, 1}, {0.05, 0.001, 1}, {0.06, 0.001, 1}};
  const Slowdown pooled = Slowdown::Pool(runs);
  EXPECT_NEAR(pooled.value, 0.05, 1e-12);
  // The tables give 4.303 for two degrees of freedom.
  EXPECT_NEAR(pooled.Margin(), 4.303 * 0.01 / std::sqrt(3), 1e-5);
}

TEST(Slowdown, PairsCountAsDegreesOfFreedomOnlyIfNothingElseDiffersBetweenRuns) {
  const auto result =
      Proto<v1::Result>("speedup { value: 1 low: 0.98 high: 1.0204 } timing { pairs: 5 }");
  const auto degrees = [](const std::string& spec, const v1::Result& run) {
    const std::vector runs(2, Slowdown::OfRun(Proto<v1::JobSpec>(spec), run));
    return Slowdown::Pool(runs).degrees_of_freedom;
  };
  const std::string commits = "baseline { commit: 'a' } candidate { commit: 'b' } ";
  EXPECT_EQ(degrees(commits + "build_rule: BUILD_RULE_NEVER", result), 8);
  EXPECT_EQ(degrees(commits, result), 1);
  EXPECT_EQ(degrees("baseline { environment: 'old' }", result), 1);
  EXPECT_EQ(degrees("baseline { own_server: true }", result), 1);
  v1::Result compiled = result;
  compiled.set_compile_seconds(3);
  EXPECT_EQ(degrees("", compiled), 1);
  v1::Result shifted = result;
  *shifted.mutable_speedup() = Proto<v1::Estimate>("value: 0.9 low: 0.882 high: 0.9184");
  const std::vector disagreeing = {Slowdown::OfRun({}, result), Slowdown::OfRun({}, shifted)};
  EXPECT_EQ(Slowdown::Pool(disagreeing).degrees_of_freedom, 1);
  // A single run keeps its own interval.
  EXPECT_NEAR(Slowdown::OfRun({}, result).InPercent().high(), 2.04, 0.01);
}

TEST(Slowdown, ThePooledIntervalHoldsWhenRunsScatterMoreThanTheyState) {
  std::mt19937 random(1);
  std::normal_distribution<double> measure(0.05, 0.02);
  for (const int count : {2, 3, 5}) {
    int held = 0;
    for (int trial = 0; trial < 2000; ++trial) {
      std::vector<Slowdown> runs(count);
      for (Slowdown& run : runs) run = {measure(random), 0.001, 1};
      const Slowdown pooled = Slowdown::Pool(runs);
      held += std::abs(pooled.value - 0.05) <= pooled.Margin();
    }
    EXPECT_GE(held, 1880) << count;
  }
}

TEST(Slowdown, ReadsTheSameWayInBothDirections) {
  const auto text = [](const char* speedup) {
    return FormatSlowdown(Slowdown::OfSpeedup(Proto<v1::Estimate>(speedup)).InPercent());
  };
  EXPECT_EQ(text("value: 0.5 low: 0.4 high: 0.625"), "100.0% slower [59.9, 150.1]");
  EXPECT_EQ(text("value: 2 low: 1.6 high: 2.5"), "50.0% faster [37.4, 60.1]");
  EXPECT_EQ(text("value: 0.8"), "25.0% slower");
}

}  // namespace
}  // namespace tandem
