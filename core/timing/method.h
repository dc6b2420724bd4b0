// How a result was measured. Figures that were measured in different ways are not comparable.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/v1/job.pb.h"

namespace tandem {

// The first release whose workers use the current timing method.
inline constexpr std::string_view kOldestWorkerVersion = "0.5.0";

// Whether this release of tandem is older than kOldestWorkerVersion.
bool IsOutdated(std::string_view version);

// What the operator of an outdated worker is told.
std::string UpgradeAdvice(std::string_view version);

// The conditions that change a job's figures although its model and backend stay the same.
struct Method {
  // As in Timing.method.
  uint32_t revision = 0;
  bool tuning = false;
  bool fallback_random = false;

  // A result without a timing has the revision of the worker that gave it.
  static Method Of(const v1::JobSpec& spec, const v1::Result& result);
  static Method Of(const v1::Job& job) { return Of(job.spec(), job.result()); }

  // From Series.method. Absent unless that is one of tandem's own timing methods.
  static std::optional<Method> Parse(std::string_view name);

  // As in Series.method, such as "turns_v2_tuned". `instrument` is kTurns or a counter of
  // instructions, and `settings` is what SettingsSuffix gives.
  std::string Name(std::string_view instrument, std::string_view settings = "") const;

  // Each way in which it differs from the default, in a few words.
  std::vector<std::string> Labels() const;
  // The labels as a phrase, such as "tandem 0.4's method and tuning: true".
  std::string InWords() const;

  bool operator==(const Method&) const = default;
};

inline constexpr std::string_view kTurns = "turns";
inline constexpr std::string_view kFallbackRandomSuffix = "_fallback_random";

// The part of Series.method that names the job's numeric settings, such as "_tf32".
std::string SettingsSuffix(const v1::JobSpec& spec);

// Series.method without the parts that Method stands for.
std::string WithoutMethodParts(std::string_view name);

}  // namespace tandem
