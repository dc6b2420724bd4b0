#include "core/timing/timing_guards.h"

#include <random>

#include "tests/support/helpers.h"

namespace tandem {
namespace {

// Returns the kinds of warning for a candidate with these times in each round, give or take 2%.
std::vector<std::string> WarningsFor(double (*seconds_in_round)(int)) {
  std::mt19937 random(1);
  std::normal_distribution noise(1.0, 0.02);
  v1::PairSamples pair;
  for (int round = 0; round < 60; ++round) {
    pair.add_baseline_seconds(noise(random));
    pair.add_candidate_seconds(seconds_in_round(round) * noise(random));
  }
  std::vector<std::string> kinds;
  for (const v1::Warning& warning : SampleWarnings({&pair, 1})) kinds.push_back(warning.kind());
  return kinds;
}

TEST(TimingGuards, NoiseAndRareSpikesAreNormal) {
  EXPECT_THAT(WarningsFor([](int round) { return round % 20 == 7 ? 5.0 : 1.0; }), IsEmpty());
}

TEST(TimingGuards, DriftIsNamed) {
  EXPECT_THAT(WarningsFor([](int round) { return 1 + round / 100.0; }), ElementsAre("drift"));
}

TEST(TimingGuards, TwoModesAreNamed) {
  EXPECT_THAT(WarningsFor([](int round) { return round % 2 == 0 ? 1.4 : 1.0; }),
              ElementsAre("bimodal"));
  EXPECT_THAT(WarningsFor([](int round) { return round % 3 == 0 ? 2.0 : 1.0; }),
              ElementsAre("bimodal"));
}

TEST(TimingGuards, ASlowBaselineSaysHowFarTheSpeedupMayBeOff) {
  EXPECT_FALSE(SlowBaselineWarning(12, {10, 11, 9}, "earlier").has_value());
  EXPECT_FALSE(SlowBaselineWarning(100, {}, "earlier").has_value());
  EXPECT_THAT(SlowBaselineWarning(100, {10, 11, 9}, "earlier").value().message(),
              HasSubstr("10.0 times too high"));
}

}  // namespace
}  // namespace tandem
