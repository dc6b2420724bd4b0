// The kinds of file that tandem reads and writes.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace tandem {

enum class Format { kPytorchCsv, kHudV3, kCsv, kJson, kOperatorCsv, kInstructionCounts, kSeries };

// The names are in the order of Format. The formats that tandem can write come first.
inline constexpr std::array<std::string_view, 7> kFormatNames = {
    "pytorch-csv", "hud-v3", "csv", "json", "operator-csv", "instruction-counts", "series"};
inline constexpr size_t kWritableFormats = 4;

inline std::string_view FormatName(Format format) {
  return kFormatNames[static_cast<size_t>(format)];
}

// Returns the format called `name`, which must be one of kFormatNames.
inline Format FormatNamed(std::string_view name) {
  return static_cast<Format>(std::ranges::find(kFormatNames, name) - kFormatNames.begin());
}

// Values of Record.method.
inline constexpr std::string_view kPytorchAccuracy = "pytorch-accuracy";
inline constexpr std::string_view kPytorchPerformance = "pytorch-performance";
// Coverage, compiler phases and the harness's other tables.
inline constexpr std::string_view kPytorchOther = "pytorch-other";
inline constexpr std::string_view kPytorchOperator = "pytorch-operator";
inline constexpr std::string_view kPytorchInstructions = "pytorch-instructions";
inline constexpr std::string_view kSeriesMethod = "series";

// The PyTorch dashboard's names for the compiler harness and for the instruction counts.
inline constexpr std::string_view kHarnessBenchmark = "TorchInductor";
inline constexpr std::string_view kInstructionsBenchmark = "pr_time_benchmarks";

}  // namespace tandem
