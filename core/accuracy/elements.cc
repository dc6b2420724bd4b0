#include "core/accuracy/elements.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace tandem {
namespace {

struct BFloat16 {
  uint16_t bits;
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }
};

template <typename Number>
void Decode(const char* raw, std::span<double> numbers) {
  for (double& number : numbers) {
    Number stored;
    std::memcpy(&stored, raw, sizeof(stored));
    number = static_cast<double>(stored);
    raw += sizeof(stored);
  }
}

template <typename Number>
constexpr ElementType Floating(std::string_view name, size_t numbers_per_element = 1) {
  return {name, sizeof(Number), numbers_per_element, true, Decode<Number>};
}

template <typename Number>
constexpr ElementType Integral(std::string_view name) {
  return {name, sizeof(Number), 1, false, Decode<Number>};
}

constexpr std::array kTypes = {
    Floating<float>("float32"),      Floating<double>("float64"),
    Floating<_Float16>("float16"),   Floating<BFloat16>("bfloat16"),
    Floating<float>("complex64", 2), Floating<double>("complex128", 2),
    Integral<uint8_t>("bool"),       Integral<uint8_t>("uint8"),
    Integral<uint16_t>("uint16"),    Integral<uint32_t>("uint32"),
    Integral<uint64_t>("uint64"),    Integral<int8_t>("int8"),
    Integral<int16_t>("int16"),      Integral<int32_t>("int32"),
    Integral<int64_t>("int64"),
};

}  // namespace

absl::StatusOr<ElementType> FindElementType(std::string_view name) {
  for (const ElementType& type : kTypes) {
    if (type.name == name) return type;
  }
  return absl::InvalidArgumentError(absl::StrCat("an output has the unknown dtype '", name, "'"));
}

}  // namespace tandem
