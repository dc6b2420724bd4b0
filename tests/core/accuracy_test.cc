#include "core/accuracy.h"

#include <cmath>
#include <cstring>

#include "core/elements.h"
#include "core/text.h"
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
                   const std::vector<double>& reference = {}) {
  const Outputs truth = OutputOf(reference, "float64");
  return JudgeOutputs(OutputOf(candidate), OutputOf(baseline), reference.empty() ? nullptr : &truth,
                      1e-4)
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
  for (const float mask : {-1e4F, -1e9F, -3e38F}) {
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
  EXPECT_TRUE(IsValidUtf8(JudgeOutputs(one, other, nullptr, 0).value().explanation()));
}

TEST(Accuracy, AReferenceThatSaysNothingVerifiesNothing) {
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
  EXPECT_EQ(JudgeOutputs(OutputOf<int64_t>({kLarge + 1}, "int64"),
                         OutputOf<int64_t>({kLarge}, "int64"), nullptr, 1)
                .value()
                .verdict(),
            v1::VERDICT_FAIL);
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
