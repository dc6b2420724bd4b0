// The things that can be expected of a job, one at a time.

#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/expectations/judge.h"

namespace tandem::expectations {

inline constexpr std::string_view kFails = "fails";
inline constexpr std::string_view kGraphBreaks = "graph_breaks";
inline constexpr std::string_view kRecompiles = "recompiles";
inline constexpr std::string_view kMinSpeedup = "min_speedup";
inline constexpr std::string_view kCallCount = "instructions";
inline constexpr std::string_view kCompileCount = "compile_instructions";
inline constexpr std::array kFields = {kFails,      kGraphBreaks, kRecompiles,
                                       kMinSpeedup, kCallCount,   kCompileCount};
inline constexpr std::array kCompilerCounts = {kGraphBreaks, kRecompiles};

bool IsCompilerCount(std::string_view field);

// Such as "2 graph breaks" or "1 recompile".
std::string CompilerCountInWords(std::string_view field, double count);

inline constexpr double kDefaultMargin = 0.02;

bool Sets(const v1::Expectation& expectation, std::string_view field);
bool SaysNothing(const v1::Expectation& expectation);
bool Covers(const v1::Expectation& expectation, const v1::Job& job);

// The last that covers the job and sets the field, or null.
const v1::Expectation* Holder(const Expectations& all, const v1::Job& job, std::string_view field);

// False for what says nothing about the job, such as a failure of the service.
bool CanBeExpected(v1::ErrorKind kind);

// What the job measured, if it did. For a floor, that is the low end of the speedup's interval.
std::optional<double> FigureOf(const v1::Job& job, std::string_view field);

// Whether the job's result can meet or miss an expectation of this figure.
bool CanJudge(const v1::Job& job, std::string_view field);

// Whether the job has figures that deserve judging.
bool FiguresCount(const v1::Job& job, bool failure_is_expected);

}  // namespace tandem::expectations
