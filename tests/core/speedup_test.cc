#include "core/timing/speedup.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/support/helpers.h"

namespace tandem {
namespace {

constexpr double kTrueSpeedup = 1.5;
constexpr double kSampleSeconds = 0.02;

struct Machine {
  const char* name;
  double precision;
  // Standard deviations: of one sample, and of the constant by which one process is off.
  double noise;
  double bias;
  double spike_chance = 0;
  // The chance of a baseline process that is 30% slower for its whole life.
  double slow_process_chance = 0;

  double TrueSpeedup() const { return kTrueSpeedup * (1 + 0.3 * slow_process_chance); }
};

StoppingRule SimulateJob(const Machine& machine, std::mt19937& random, double max_seconds = 6) {
  std::normal_distribution normal;
  std::bernoulli_distribution spike(machine.spike_chance);
  std::bernoulli_distribution slow_process(machine.slow_process_chance);
  const auto sample = [&](double seconds) {
    return seconds * std::exp(machine.noise * normal(random)) * (spike(random) ? 3 : 1);
  };
  StoppingRule rule(machine.precision, max_seconds, /*sequential=*/false);
  do {
    const double baseline =
        kSampleSeconds * std::exp(machine.bias * normal(random)) * (slow_process(random) ? 1.3 : 1);
    const double candidate =
        kSampleSeconds / kTrueSpeedup * std::exp(machine.bias * normal(random));
    v1::PairSamples pair;
    double seconds = 0;
    for (int round = 0; !rule.PairIsDone(pair, seconds, /*setup_seconds=*/0.5); ++round) {
      pair.add_baseline_seconds(sample(baseline));
      pair.add_candidate_seconds(sample(candidate));
      pair.add_candidate_first(round % 2 == 0);
      seconds += pair.baseline_seconds(round) + pair.candidate_seconds(round);
    }
    // Such processes spend about a third of their time on page faults.
    rule.AddPair(pair, seconds + 0.5, machine.slow_process_chance > 0 ? 0.35 : 0);
  } while (!rule.JobIsDone());
  return rule;
}

class Coverage : public testing::TestWithParam<Machine> {};

TEST_P(Coverage, SurvivesStoppingEarly) {
  constexpr int kJobs = 2000;
  std::mt19937 random(7);
  int covered = 0;
  for (int job = 0; job < kJobs; ++job) {
    const v1::Estimate estimate = SimulateJob(GetParam(), random).estimator().Estimate();
    const double truth = GetParam().TrueSpeedup();
    covered += estimate.low() <= truth && truth <= estimate.high() ? 1 : 0;
  }
  // 95%, less two standard errors of this simulation. With slow processes as common as a third,
  // one job in eleven meets none of them, and docs/performance.md says so.
  EXPECT_GE(covered, (GetParam().slow_process_chance > 0.3 ? 0.9 : 0.94) * kJobs);
}

INSTANTIATE_TEST_SUITE_P(Speedup, Coverage,
                         testing::Values(Machine{"Quiet", 0.01, 0.005, 0.001},
                                         Machine{"Noisy", 0.01, 0.03, 0.002},
                                         Machine{"MostlyBias", 0.01, 0.005, 0.005},
                                         Machine{"LargeBias", 0.01, 0.01, 0.012},
                                         Machine{"Spiky", 0.01, 0.02, 0.003, 0.05},
                                         Machine{"LoosePrecision", 0.05, 0.04, 0.02},
                                         Machine{"SlowTwins", 0.01, 0.1, 0.03, 0, 0.33},
                                         Machine{"RareSlowTwins", 0.01, 0.02, 0.01, 0, 0.15}),
                         [](const auto& test) { return test.param.name; });

v1::PairSamples PairOf(const std::vector<float>& baseline, const std::vector<float>& candidate) {
  v1::PairSamples pair;
  pair.mutable_baseline_seconds()->Assign(baseline.begin(), baseline.end());
  pair.mutable_candidate_seconds()->Assign(candidate.begin(), candidate.end());
  for (size_t i = 0; i < baseline.size(); ++i) pair.add_candidate_first(i % 2 == 0);
  return pair;
}

TEST(Speedup, AQuietMachineStopsAtFivePairsAndANoisyOneAtItsBudget) {
  std::mt19937 random(1);
  const v1::Timing quiet = SimulateJob({"", 0.05, 0.005, 0.001}, random).Summary();
  EXPECT_TRUE(quiet.precision_reached());
  EXPECT_EQ(quiet.pairs(), 5);
  const v1::Timing noisy = SimulateJob({"", 0.01, 0.3, 0.05}, random, 20).Summary();
  EXPECT_FALSE(noisy.precision_reached());
  EXPECT_NEAR(noisy.seconds(), 20, 1.2);
}

TEST(Speedup, AJobFarBeyondItsBudgetStopsAtThreePairs) {
  std::mt19937 random(1);
  EXPECT_EQ(SimulateJob({"", 0.01, 0.1, 0.05}, random, 1).Summary().pairs(), 5);
  EXPECT_EQ(SimulateJob({"", 0.01, 0.1, 0.05}, random, 0.1).Summary().pairs(), 3);
}

TEST(Speedup, AStallAndASlowProcessCountInFull) {
  StoppingRule rule(0.01, 6, false);
  rule.AddPair(PairOf({1, 1, 1, 1}, {1, 1, 1, 5}), 1);
  rule.AddPair(PairOf({1, 1, 1, 1}, {1, 1, 1, 1}), 1);
  EXPECT_DOUBLE_EQ(rule.estimator().Estimate().value(), 2.0 / 3);
  EXPECT_DOUBLE_EQ(rule.Summary().lowest_pair_speedup(), 0.5);
  EXPECT_DOUBLE_EQ(rule.Summary().highest_pair_speedup(), 1);
}

TEST(Latency, ItsIntervalHoldsTheMedianOfAllProcesses) {
  constexpr int kJobs = 2000;
  std::mt19937 random(3);
  std::lognormal_distribution process(std::log(0.02), 0.1);
  std::lognormal_distribution noise(0.0, 0.02);
  int covered = 0;
  for (int job = 0; job < kJobs; ++job) {
    std::vector<std::vector<double>> calls(5, std::vector<double>(10));
    for (std::vector<double>& one : calls) {
      std::ranges::generate(one, [&, level = process(random)] { return level * noise(random); });
    }
    const v1::Latency latency = LatencyOf(calls);
    covered += latency.low() <= 20 && 20 <= latency.high() ? 1 : 0;
  }
  EXPECT_NEAR(covered, 0.96 * kJobs, 0.02 * kJobs);
}

TEST(BreakEven, IsTheCompileTimeOverTheTimeSavedInACall) {
  const auto baseline = Proto<v1::Latency>("mean: 500");
  EXPECT_EQ(BreakEvenCalls(10, Proto<v1::Estimate>("value: 2 low: 1.9"), baseline), 40);
  EXPECT_EQ(BreakEvenCalls(10, Proto<v1::Estimate>("value: 1.1 low: 0.9"), baseline), std::nullopt);
}

TEST(Statistics, MatchTheirTables) {
  EXPECT_NEAR(StudentT(0.95, 4), 2.776, 0.001);
  EXPECT_DOUBLE_EQ(Quantile({4, 1, 2, 3}, 0.5), 2.5);
}

}  // namespace
}  // namespace tandem
