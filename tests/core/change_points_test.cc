#include "core/history/change_points.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <random>
#include <vector>

#include "gmock/gmock.h"

namespace tandem {
namespace {

using ::testing::IsEmpty;
using ::testing::SizeIs;
using Shape = std::function<double(int)>;

class ChangePointsTest : public ::testing::Test {
 protected:
  double Normal() { return normal_(random_); }
  double Sometimes(double chance, double amount) {
    return std::bernoulli_distribution(chance)(random_) ? amount : 0;
  }
  double Spiky() { return Normal() + Sometimes(0.03, 12); }

  static std::vector<double> Series(const Shape& shape, int count = 200) {
    std::vector<double> values(count);
    for (int i = 0; i < count; ++i) values[i] = 100 + shape(i);
    return values;
  }

  // Counts how many of 50 series have exactly one change, a step within two points of `index`.
  static int TimesFound(const Shape& shape, int index) {
    int found = 0;
    for (int trial = 0; trial < 50; ++trial) {
      const auto changes = FindChangePoints(Series(shape));
      if (changes.size() == 1 && changes[0].kind == ChangePoint::Kind::kStep &&
          std::abs(static_cast<int>(changes[0].index) - index) <= 2) {
        ++found;
      }
    }
    return found;
  }

  static int TimesAlerted(const Shape& shape) {
    int alerted = 0;
    for (int trial = 0; trial < 50; ++trial) {
      if (!FindChangePoints(Series(shape)).empty()) ++alerted;
    }
    return alerted;
  }

  std::mt19937 random_{7};
  std::normal_distribution<double> normal_;
};

TEST_F(ChangePointsTest, FindsStepsOfThreeDeviationsAmongSpikes) {
  EXPECT_GE(TimesFound([&](int i) { return Spiky() + (i >= 70 ? 3 : 0); }, 70), 45);
  EXPECT_GE(TimesFound([&](int i) { return Spiky() - (i >= 180 ? 3 : 0); }, 180), 45);
}

TEST_F(ChangePointsTest, StaysQuietWithoutAStep) {
  EXPECT_LE(TimesAlerted([&](int) { return Spiky(); }), 1);
  EXPECT_LE(TimesAlerted([&](int) { return std::exp(0.7 * Normal()); }), 1);
  EXPECT_LE(TimesAlerted([&](int) { return std::round(0.4 * Normal()); }), 1);
  EXPECT_LE(TimesAlerted([&](int i) { return Normal() * (i < 100 ? 0.2 : 2); }), 1);
  double wander = 0;
  EXPECT_LE(TimesAlerted([&](int) { return wander = 0.5 * wander + Normal(); }), 2);
}

TEST_F(ChangePointsTest, TwoModesAreNoStep) {
  for (const double share : {0.15, 0.5, 0.8}) {
    EXPECT_LE(TimesAlerted([&](int) { return Normal() + Sometimes(share, 30); }), 1) << share;
  }
}

TEST_F(ChangePointsTest, FindsAStepMuchSmallerThanTheGapBetweenModes) {
  EXPECT_GE(
      TimesFound([&](int i) { return Normal() + Sometimes(0.4, 30) + (i >= 90 ? 5 : 0); }, 90), 45);
}

TEST_F(ChangePointsTest, FindsOneModeTakingOver) {
  const auto changes = FindChangePoints(
      Series([&](int i) { return Normal() + (i >= 140 ? 30 : Sometimes(0.25, 30)); }));
  ASSERT_THAT(changes, SizeIs(1));
  EXPECT_NEAR(changes[0].index, 140, 3);
}

TEST_F(ChangePointsTest, GivesTheSameAnswerAtAnyScale) {
  const auto values = Series([&](int i) { return Normal() + (i >= 50 ? 10 : 0); });
  for (const double scale : {1e-12, 1.0, -1.0, 1e15}) {
    std::vector<double> scaled = values;
    for (double& value : scaled) value *= scale;
    const auto changes = FindChangePoints(scaled);
    ASSERT_THAT(changes, SizeIs(1));
    EXPECT_EQ(changes[0].index, 50);
    EXPECT_NEAR(changes[0].before / scale, 100, 0.5);
    EXPECT_NEAR(changes[0].after / scale, 110, 0.5);
    EXPECT_NEAR(changes[0].noise / std::abs(scale), 1, 0.3);
  }
}

TEST_F(ChangePointsTest, AStepInAGapFallsOnTheNextPoint) {
  const auto changes = FindChangePoints(Series([&](int i) {
    const bool missing = i % 7 == 0 || (i >= 80 && i < 100);
    return missing ? std::numeric_limits<double>::quiet_NaN() : Normal() + (i >= 90 ? 10 : 0);
  }));
  ASSERT_THAT(changes, SizeIs(1));
  EXPECT_EQ(changes[0].index, 100);
}

TEST_F(ChangePointsTest, ACountStepsOnceItHasStayedForTwoPoints) {
  std::vector<double> breaks = {0, 0, 0, 0, 0, 0, 3};
  EXPECT_THAT(FindChangePoints(breaks), IsEmpty());
  breaks.push_back(3);
  const auto changes = FindChangePoints(breaks);
  ASSERT_THAT(changes, SizeIs(1));
  EXPECT_EQ(changes[0].index, 6);
  EXPECT_EQ(changes[0].before, 0);
  EXPECT_EQ(changes[0].after, 3);
  EXPECT_EQ(changes[0].noise, 0);
}

TEST_F(ChangePointsTest, FindsEachStepOfACountButNotItsSpike) {
  const auto changes = FindChangePoints(Series([](int i) { return i == 25 ? 9 : i / 10 % 3; }, 40));
  ASSERT_THAT(changes, SizeIs(3));
  for (size_t i = 0; i < changes.size(); ++i) EXPECT_EQ(changes[i].index, 10 * (i + 1));
}

TEST_F(ChangePointsTest, FindsARegressionAndItsRevert) {
  const auto changes =
      FindChangePoints(Series([&](int i) { return Normal() + (i >= 100 && i < 105 ? 15 : 0); }));
  ASSERT_THAT(changes, SizeIs(2));
  EXPECT_EQ(changes[0].index, 100);
  EXPECT_EQ(changes[1].index, 105);
}

TEST_F(ChangePointsTest, ReportsDriftAsOneChange) {
  const auto changes = FindChangePoints(Series([&](int i) { return Spiky() + i / 20.0; }));
  ASSERT_THAT(changes, SizeIs(1));
  EXPECT_EQ(changes[0].kind, ChangePoint::Kind::kDrift);
  EXPECT_GT(changes[0].last_index - changes[0].index, 150);
  EXPECT_NEAR(changes[0].after - changes[0].before, 10, 1.5);
}

TEST_F(ChangePointsTest, FindsAStepInADrift) {
  auto changes =
      FindChangePoints(Series([&](int i) { return Normal() + i / 20.0 + (i >= 120 ? 10 : 0); }));
  std::erase_if(changes, [](const auto& each) { return each.kind == ChangePoint::Kind::kDrift; });
  ASSERT_THAT(changes, SizeIs(1));
  EXPECT_EQ(changes[0].index, 120);
}

TEST_F(ChangePointsTest, IgnoresWhatIsTooShortOrTooSmall) {
  EXPECT_THAT(FindChangePoints({}), IsEmpty());
  EXPECT_THAT(FindChangePoints(std::vector<double>{1, 2, 2}), IsEmpty());
  EXPECT_THAT(FindChangePoints(Series([](int) { return 0; })), IsEmpty());
  EXPECT_THAT(FindChangePoints(Series([](int i) { return i >= 50 ? 0.01 : 0; })), IsEmpty());
}

TEST_F(ChangePointsTest, AnySeriesGivesOrderedFiniteChanges) {
  const std::vector<double> odd = {0, -1, 1, 1e300, -1e300, 1e-300, 2, 2, 2, INFINITY};
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<double> values;
    for (int run = 0; run <= trial % 12; ++run) {
      values.insert(values.end(), 1 + random_() % 6, odd[random_() % odd.size()]);
    }
    const auto changes = FindChangePoints(values);
    EXPECT_TRUE(std::ranges::is_sorted(changes, {}, &ChangePoint::index));
    for (const ChangePoint& change : changes) {
      EXPECT_LT(change.last_index, values.size());
      ASSERT_TRUE(std::isfinite(change.before) && std::isfinite(change.after));
    }
  }
}

}  // namespace
}  // namespace tandem
