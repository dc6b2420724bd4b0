#include "worker/turn_taking.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/support/helpers.h"

namespace tandem {
namespace {

// A subject whose calls take so long in its nth sample.
TimedSide Scripted(const std::function<double(int sample)>& seconds, int compiles_in_sample = -1) {
  return TimedSide([=, sample = 0](std::string_view /*phase*/, uint32_t calls) mutable {
    v1::TimeReply reply;
    reply.set_compiled(sample == compiles_in_sample);
    reply.set_seconds(calls * seconds(sample++));
    return reply;
  });
}

TEST(WarmUp, LastsUntilTimesStopFalling) {
  TimedSide side = Scripted([](int sample) { return 0.02 * std::max(20 - sample, 1); });
  ASSERT_OK(side.WarmUp(100));
  EXPECT_FALSE(side.unsteady());
  EXPECT_DOUBLE_EQ(side.Sample().value(), 0.02);
}

TEST(WarmUp, SaysWhenItRanOutOfTime) {
  TimedSide side = Scripted([](int sample) { return 0.1 * std::pow(0.9, sample); });
  ASSERT_OK(side.WarmUp(0.5));
  EXPECT_TRUE(side.unsteady());
}

TEST(WarmUp, AFastModelGetsManyCallsInASample) {
  TimedSide side = Scripted([](int /*sample*/) { return 1e-6; });
  ASSERT_OK(side.WarmUp(1));
  EXPECT_GE(side.calls_per_sample(), 1000);
}

TEST(WarmUp, EndsThoughTheCompilerNeverSettles) {
  TimedSide side([](std::string_view /*phase*/, uint32_t /*calls*/) {
    return Proto<v1::TimeReply>("seconds: 0.1 compiled: true");
  });
  ASSERT_OK(side.WarmUp(1));
  ASSERT_OK(side.Sample().status());
  EXPECT_TRUE(side.compiled_while_timed());
}

TEST(TakeTurns, TheOrderIsRandomButBalanced) {
  TimedSide baseline = Scripted([](int /*sample*/) { return 0.002; });
  TimedSide candidate = Scripted([](int /*sample*/) { return 0.001; }, /*compiles_in_sample=*/9);
  std::mt19937_64 random(1);
  const v1::PairSamples pair =
      TurnTaking(baseline, candidate, StoppingRule(0.007, 20, false), 1, random)
          .InWholeSamples()
          .value();
  const int rounds = pair.candidate_first_size();
  int leads_in_even_rounds = 0;
  for (int round = 0; round < rounds; round += 2)
    leads_in_even_rounds += pair.candidate_first(round) ? 1 : 0;
  EXPECT_EQ(2 * std::ranges::count(pair.candidate_first(), true), rounds);
  EXPECT_NEAR(leads_in_even_rounds, rounds / 4.0, rounds / 8.0);
  EXPECT_TRUE(candidate.compiled_while_timed());
  EXPECT_FALSE(baseline.compiled_while_timed());
}

TEST(TakeTurns, SlicesAreKeptOnlyForSidesOfLikeSpeedAndNeverGiveTheLatency) {
  for (const double slowdown : {1.03, 1.5}) {
    TimedSide baseline = Scripted([](int /*sample*/) { return 0.02; });
    TimedSide candidate = Scripted([=](int /*sample*/) { return 0.02 * slowdown; });
    const auto slicer = [=](bool /*candidate_first*/, uint32_t /*calls*/) {
      std::array<v1::TimeReply, 2> replies;
      replies[0].set_seconds(0.03);
      replies[1].set_seconds(0.03 * slowdown);
      return replies;
    };
    std::mt19937_64 random(1);
    StoppingRule rule(0.007, 20, false);
    const v1::PairSamples pair =
        TurnTaking(baseline, candidate, rule, 1, random).InSlices(slicer).value();
    rule.AddPair(pair, 1);
    EXPECT_EQ(rule.Summary().sliced(), slowdown < 1.1);
    EXPECT_NEAR(rule.estimator().Estimate().value(), 1 / slowdown, 1e-6);
    EXPECT_NEAR(LatencyOf(baseline.call_seconds()).median(), 20, 1e-4);
  }
}

}  // namespace
}  // namespace tandem
