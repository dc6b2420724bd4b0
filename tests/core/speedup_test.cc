#include "core/speedup.h"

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
  bool sequential = false;
};

StoppingRule SimulateJob(const Machine& machine, std::mt19937& random, double max_seconds = 20) {
  std::normal_distribution normal;
  std::bernoulli_distribution spike(machine.spike_chance);
  const auto sample = [&](double seconds) {
    return seconds * std::exp(machine.noise * normal(random)) * (spike(random) ? 3 : 1);
  };
  StoppingRule rule(machine.precision, max_seconds, machine.sequential);
  do {
    const double baseline = kSampleSeconds * std::exp(machine.bias * normal(random));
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
    rule.AddPair(pair, seconds);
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
    covered += estimate.low() <= kTrueSpeedup && kTrueSpeedup <= estimate.high() ? 1 : 0;
  }
  // 95%, less two standard errors of this simulation.
  EXPECT_GE(covered, 0.94 * kJobs);
}

INSTANTIATE_TEST_SUITE_P(Speedup, Coverage,
                         testing::Values(Machine{"Quiet", 0.007, 0.005, 0.001},
                                         Machine{"Noisy", 0.007, 0.03, 0.002},
                                         Machine{"MostlyBias", 0.007, 0.005, 0.005},
                                         Machine{"LargeBias", 0.007, 0.01, 0.012},
                                         Machine{"Spiky", 0.007, 0.02, 0.003, 0.05},
                                         Machine{"SinglePair", 0.04, 0.04, 0.005},
                                         Machine{"Sequential", 0.02, 0.02, 0.02, 0, true}),
                         [](const auto& test) { return test.param.name; });

TEST(Speedup, AQuietMachineStopsSoonAndANoisyOneAtItsBudget) {
  std::mt19937 random(1);
  const v1::Timing quiet = SimulateJob({"", 0.007, 0.005, 0.001}, random).Summary();
  EXPECT_TRUE(quiet.precision_reached());
  EXPECT_LT(quiet.seconds(), 5);
  const v1::Timing noisy = SimulateJob({"", 0.007, 0.3, 0.05}, random).Summary();
  EXPECT_FALSE(noisy.precision_reached());
  EXPECT_NEAR(noisy.seconds(), 20, 0.5);
}

TEST(Speedup, ALoosePrecisionTakesOnePairAndStillAllowsForItsBias) {
  std::mt19937 random(1);
  const StoppingRule rule = SimulateJob({"", 0.05, 0, 0}, random);
  EXPECT_EQ(rule.Summary().pairs(), 1);
  EXPECT_GT(rule.estimator().RelativeHalfWidth(), 0.015);
}

TEST(Speedup, SidesThatDidNotTakeTurnsGetAWiderInterval) {
  std::mt19937 random(1);
  const auto half_width = [&](bool sequential) {
    return SimulateJob({"", 0.007, 0.01, 0, 0, sequential}, random, 0.1)
        .estimator()
        .RelativeHalfWidth();
  };
  EXPECT_GT(half_width(true), 2 * half_width(false));
}

TEST(Statistics, RobustEstimatesIgnoreASpike) {
  EXPECT_DOUBLE_EQ(HodgesLehmann(std::vector<double>{1, 2, 3, 4, 1000}).value, 3);
  const Location trimmed = TrimmedMean({1000, 1, 2, 3, 4}, 1);
  EXPECT_DOUBLE_EQ(trimmed.value, 3);
  EXPECT_DOUBLE_EQ(trimmed.variance, 4.0 / 6);
  EXPECT_NEAR(StudentT(0.95, 4), 2.776, 0.001);
  EXPECT_DOUBLE_EQ(Quantile({4, 1, 2, 3}, 0.5), 2.5);
}

}  // namespace
}  // namespace tandem
