#include "core/accuracy/accuracy.h"

#include <cmath>
#include <cstring>
#include <random>

#include "core/accuracy/elements.h"
#include "core/text/text.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

using Floats = std::vector<float>;

template <typename Number>
Outputs OutputOf(const std::vector<Number>& values, std::string_view dtype = "float32") {
  v1::Output leaf;
  leaf.set_name("output");
  leaf.set_dtype(dtype);
  leaf.add_shape(static_cast<int64_t>(values.size()));
  Outputs outputs;
  outputs.leaves = {leaf};
  outputs.read = [values](uint64_t offset, std::span<char> buffer) {
    std::memcpy(buffer.data(), reinterpret_cast<const char*>(values.data()) + offset,
                buffer.size());
    return absl::OkStatus();
  };
  return outputs;
}

v1::Accuracy Judge(const Floats& candidate, const Floats& baseline,
                   const std::vector<double>& reference = {}, const AccuracyRule& rule = {1e-4}) {
  const Outputs expected = OutputOf(baseline);
  const Outputs truth = OutputOf(reference, "float64");
  return JudgeOutputs(OutputOf(candidate), {&expected, reference.empty() ? nullptr : &truth}, rule)
      .value();
}

TEST(Accuracy, RoundingPassesAndAWrongNumberFails) {
  EXPECT_EQ(Judge({1.00001, 2}, {1, 2}).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(Judge({1.01, 2}, {1, 2}).verdict(), v1::VERDICT_FAIL);
}

TEST(Accuracy, TinyOutputsAreJudgedOnTheirOwnScale) {
  EXPECT_EQ(Judge({0, 0}, {1e-9, 2e-9}).verdict(), v1::VERDICT_FAIL);
}

TEST(Accuracy, OneWrongElementAmongManyFails) {
  const Floats right(100'000, 1);
  Floats wrong = right;
  wrong.back() = 1.002;
  EXPECT_EQ(Judge(wrong, right, {right.begin(), right.end()}).rule(), "max_error");
  EXPECT_EQ(Judge(wrong, right, {right.begin(), right.end()}).verdict(), v1::VERDICT_FAIL);
}

TEST(Accuracy, BeingAsNearTheReferenceAsTheBaselineIsPasses) {
  EXPECT_TRUE(ReferenceCouldHelp(Judge({0.99}, {1.01})));
  EXPECT_EQ(Judge({0.99}, {1.01}, {1}).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(Judge({0.9}, {1.01}, {1}).verdict(), v1::VERDICT_FAIL);
}

TEST(Accuracy, NanIsWrongAndMasksHideNothing) {
  EXPECT_EQ(Judge({NAN, 1}, {1, 1}, {1, 1}).verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(Judge({-INFINITY, 1}, {-INFINITY, 1}).verdict(), v1::VERDICT_PASS);
  for (const float mask : {-1e4F, -1e9F, 1e9F, -3e38F}) {
    EXPECT_EQ(Judge({mask, 1.1}, {mask, 1}).verdict(), v1::VERDICT_FAIL) << mask;
    EXPECT_EQ(Judge({mask, 1.1}, {mask, 1}, {mask + 0.5, 1}).verdict(), v1::VERDICT_FAIL) << mask;
    EXPECT_EQ(Judge({0, 1}, {mask, 1}, {mask, 1}).verdict(), v1::VERDICT_FAIL) << mask;
  }
  EXPECT_EQ(Judge({-50'001}, {-50'000}).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(Judge({-51'000}, {-50'000}, {-50'000}).verdict(), v1::VERDICT_FAIL);
}

TEST(Accuracy, LongTextIsCutBetweenCharacters) {
  Outputs one;
  one.leaves = {Proto<v1::Output>("name: 'output' text: 'a'")};
  Outputs other = one;
  for (int i = 0; i < 200; ++i) other.leaves[0].mutable_text()->append("é");
  EXPECT_TRUE(IsValidUtf8(JudgeOutputs(one, {&other}, {}).value().explanation()));
}

TEST(Accuracy, UninformativeOutputsAreUnverifiable) {
  EXPECT_EQ(Judge({0, 0}, {2, 0}, {1, 1}).verdict(), v1::VERDICT_UNVERIFIABLE);
  EXPECT_EQ(Judge({0, 0}, {0, 0}, {0, 0}).verdict(), v1::VERDICT_UNVERIFIABLE);
  EXPECT_EQ(Judge({NAN, 1}, {NAN, 1}, {NAN, 1}).verdict(), v1::VERDICT_UNVERIFIABLE);
}

TEST(Accuracy, AnotherShapeFailsAndNoReferenceCanHelp) {
  const v1::Accuracy accuracy = Judge({1}, {1, 1});
  EXPECT_EQ(accuracy.explanation(), "output is float32[1], but the baseline's is float32[2]");
  EXPECT_FALSE(ReferenceCouldHelp(accuracy));
}

TEST(Accuracy, IntegersMustMatchBeyondADoublesPrecision) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  const Outputs baseline = OutputOf<int64_t>({kLarge}, "int64");
  EXPECT_EQ(
      JudgeOutputs(OutputOf<int64_t>({kLarge + 1}, "int64"), {&baseline}, {1}).value().verdict(),
      v1::VERDICT_FAIL);
}

TEST(Accuracy, IntegersMayFlipAsOftenAsTheBaselines) {
  const auto integers = [](int wrong) {
    std::vector<int64_t> values(100, 1);
    std::fill_n(values.rbegin(), wrong, 2);
    return OutputOf(values, "int64");
  };
  const Outputs reference = integers(0);
  const Outputs baseline = integers(2);
  EXPECT_EQ(JudgeOutputs(integers(5), {&baseline, &reference}, {}).value().verdict(),
            v1::VERDICT_PASS);
  EXPECT_EQ(JudgeOutputs(integers(7), {&baseline, &reference}, {}).value().verdict(),
            v1::VERDICT_FAIL);
  EXPECT_EQ(JudgeOutputs(integers(1), {&reference, &reference}, {}).value().verdict(),
            v1::VERDICT_FAIL);
}

TEST(Accuracy, TheMultiplierAndCosineLoosenTheRuleAndSaySo) {
  EXPECT_EQ(Judge({1.05}, {1.01}, {1}).verdict(), v1::VERDICT_FAIL);
  const v1::Accuracy looser =
      Judge({1.05}, {1.01}, {1}, {.multiplier = 6, .multiplier_source = "o.yaml:3"});
  EXPECT_EQ(looser.verdict(), v1::VERDICT_PASS);
  EXPECT_THAT(looser.limit_source(), HasSubstr("6 times the baseline's error (o.yaml:3)"));
  EXPECT_EQ(Judge({3, 4.4}, {3, 4}, {}, {.min_cosine = 0.99}).verdict(), v1::VERDICT_PASS);
  const v1::Accuracy turned = Judge({4, 3}, {3, 4}, {}, {.min_cosine = 0.99});
  EXPECT_EQ(turned.verdict(), v1::VERDICT_FAIL);
  EXPECT_NEAR(turned.error(), 1 - 24.0 / 25, 1e-12);
  EXPECT_EQ(Judge({0, 0}, {3, 4}, {}, {.min_cosine = 0.99}).verdict(), v1::VERDICT_FAIL);
}

TEST(Accuracy, ThePassingToleranceIsEnoughAndNotMuchMore) {
  std::mt19937 random(7);
  std::normal_distribution<float> normal;
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<double> reference;
    Floats baseline;
    Floats candidate;
    for (int i = 0; i <= trial; ++i) {
      reference.push_back(normal(random));
      baseline.push_back(static_cast<float>(reference.back()) + 1e-4F * normal(random));
      candidate.push_back(baseline.back() + 0.02F + 1e-2F * std::abs(normal(random)));
    }
    const double passing = Judge(candidate, baseline, reference).passing_tolerance();
    EXPECT_EQ(Judge(candidate, baseline, reference, {passing}).verdict(), v1::VERDICT_PASS)
        << trial;
    EXPECT_EQ(Judge(candidate, baseline, reference, {0.85 * passing}).verdict(), v1::VERDICT_FAIL)
        << trial;
  }
  EXPECT_FALSE(Judge({NAN}, {1}).has_passing_tolerance());
}

// Returns a loss of 1, and a weight's and a bias's gradient of one element each.
Outputs StepWith(double weight, double bias) {
  Outputs outputs = OutputOf<double>({1, weight, bias}, "float64");
  outputs.leaves = {
      Proto<v1::Output>("name: 'loss' dtype: 'float64'"),
      Proto<v1::Output>("name: 'weight' dtype: 'float64' offset: 8 group: 'gradient' module: 'w'"),
      Proto<v1::Output>("name: 'bias' dtype: 'float64' offset: 16 group: 'gradient' module: 'b'")};
  return outputs;
}

TEST(Gradients, OneThatIsTrulyZeroIsJudgedOnTheScaleOfTheOthers) {
  const Outputs baseline = StepWith(1, 1e-9);
  const Outputs reference = StepWith(1, 1e-17);
  const auto judge = [&](double bias) {
    return JudgeOutputs(StepWith(1, bias), {&baseline, &reference}, {1e-3}).value();
  };
  EXPECT_EQ(judge(-1e-6).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(judge(0.1).verdict(), v1::VERDICT_FAIL);
  EXPECT_THAT(judge(0.1).limit_source(), HasSubstr("truly zero"));
}

TEST(Gradients, OneThatIsMerelySmallIsJudgedOnItsOwn) {
  const Outputs right = StepWith(1, 1e-5);
  EXPECT_EQ(JudgeOutputs(StepWith(1, 2e-5), {&right, &right}, {1e-3}).value().output(), "bias");
  EXPECT_EQ(JudgeOutputs(StepWith(1, 2e-5), {&right, &right}, {1e-3}).value().verdict(),
            v1::VERDICT_FAIL);
}

TEST(Gradients, AllZeroVerifyNothing) {
  const Outputs zeros = StepWith(0, 0);
  EXPECT_EQ(JudgeOutputs(zeros, {&zeros, &zeros}, {1e-3}).value().verdict(),
            v1::VERDICT_UNVERIFIABLE);
}

TEST(Gradients, MayJumpAsFarAsJitterMakesThem) {
  const Outputs right = StepWith(1, 1);
  const Outputs jittered = StepWith(1.01, 1);
  const auto judge = [&](double weight, const Outputs* jitter) {
    return JudgeOutputs(StepWith(weight, 1), {&right, &right, jitter}, {1e-3}).value().verdict();
  };
  EXPECT_EQ(judge(0.99, nullptr), v1::VERDICT_FAIL);
  EXPECT_EQ(judge(0.99, &jittered), v1::VERDICT_PASS);
  EXPECT_EQ(judge(0.9, &jittered), v1::VERDICT_FAIL);
}

TEST(Gradients, MayJumpInAnotherLayerThanJitterMadeThem) {
  const Outputs right = StepWith(1, 1);
  const Outputs jittered = StepWith(1.01, 1);
  const auto judge = [&](double bias) {
    return JudgeOutputs(StepWith(1, bias), {&right, &right, &jittered}, {1e-3}).value().verdict();
  };
  EXPECT_EQ(judge(0.99), v1::VERDICT_PASS);
  EXPECT_EQ(judge(0.9), v1::VERDICT_FAIL);
}

TEST(Localization, NamesTheFirstToFailAndNotTheWorst) {
  const Outputs right = StepWith(1, 1);
  EXPECT_EQ(FindFirstDivergence(StepWith(1.1, 9), {&right}, {1e-3}).value().module(), "w");
  EXPECT_EQ(FindFirstDivergence(StepWith(1, 9), {&right}, {1e-3}).value().last_good(), "w");
  EXPECT_EQ(FindFirstDivergence(right, {&right}, {1e-3}).value().module(), "");
}

TEST(Accuracy, ReadsATensorOfAnySizeInSmallPieces) {
  Outputs huge;
  huge.leaves = {Proto<v1::Output>("name: 'output' dtype: 'float32' shape: 3000000")};
  size_t largest_read = 0;
  huge.read = [&](uint64_t /*offset*/, std::span<char> buffer) {
    largest_read = std::max(largest_read, buffer.size());
    std::memset(buffer.data(), 0x3f, buffer.size());
    return absl::OkStatus();
  };
  EXPECT_EQ(JudgeOutputs(huge, {&huge}, {}).value().verdict(), v1::VERDICT_PASS);
  EXPECT_LE(largest_read, 1 << 16);
}

TEST(Accuracy, AnImpossibleShapeIsRefused) {
  for (const char* place : {"shape: [4294967296, 4294967296]", "shape: [-1, -1]", "shape: [-1, 0]",
                            "shape: 2 offset: 18446744073709551612"}) {
    Outputs outputs = OutputOf(Floats{1, 2});
    outputs.leaves[0].clear_shape();
    outputs.leaves[0].MergeFrom(Proto<v1::Output>(place));
    EXPECT_THAT(ErrorText(JudgeOutputs(outputs, {&outputs}, {})), HasSubstr("impossible")) << place;
  }
}

TEST(Accuracy, AFileThatIsTooShortIsRefusedAtTheFirstRead) {
  Outputs outputs;
  outputs.leaves = {Proto<v1::Output>("name: 'output' dtype: 'float32' shape: 3000000")};
  int reads = 0;
  outputs.read = [&](uint64_t offset, std::span<char> buffer) {
    ++reads;
    return offset + buffer.size() < 12'000'000 ? absl::OkStatus() : absl::DataLossError("short");
  };
  EXPECT_EQ(ErrorText(JudgeOutputs(outputs, {&outputs}, {})), "short");
  EXPECT_EQ(reads, 1);
}

TEST(Accuracy, ASubnormalErrorSuggestsNoTolerance) {
  const Outputs baseline = OutputOf<double>({0, 1}, "float64");
  const v1::Accuracy accuracy =
      JudgeOutputs(OutputOf<double>({1e-320, 1}, "float64"), {&baseline}, {0}).value();
  EXPECT_EQ(accuracy.verdict(), v1::VERDICT_FAIL);
  EXPECT_FALSE(accuracy.has_passing_tolerance());
}

TEST(Accuracy, AnErrorWhoseSquareOverflowsIsNotHiddenByAnOutputThatPasses) {
  const auto run = [](double second) {
    Outputs outputs = OutputOf<double>({1, second}, "float64");
    outputs.leaves = {Proto<v1::Output>("name: 'first' dtype: 'float64'"),
                      Proto<v1::Output>("name: 'second' dtype: 'float64' offset: 8")};
    return outputs;
  };
  const Outputs baseline = run(1e200);
  const Outputs reference = run(1);
  const v1::Accuracy accuracy = JudgeOutputs(run(-1e300), {&baseline, &reference}, {1e-4}).value();
  EXPECT_EQ(accuracy.outputs_failed() > 0, accuracy.verdict() == v1::VERDICT_FAIL);
  EXPECT_NE(accuracy.verdict(), v1::VERDICT_PASS);
}

TEST(Elements, HalfPrecisionIsDecoded) {
  const auto decode = [](std::string_view dtype, uint16_t bits) {
    double number = 0;
    FindElementType(dtype).value().decode(reinterpret_cast<const char*>(&bits), {&number, 1});
    return number;
  };
  EXPECT_EQ(decode("float16", 0xFBFF), -65504);
  EXPECT_EQ(decode("float16", 0x0001), std::ldexp(1, -24));
  EXPECT_EQ(decode("float16", 0x7C00), INFINITY);
  EXPECT_EQ(decode("bfloat16", 0x3FC0), 1.5);
}

}  // namespace
}  // namespace tandem
