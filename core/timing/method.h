// Names the method by which a result was measured. Results of different methods are not comparable.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/job/job_identity.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// The first release whose workers use the current timing method.
inline constexpr std::string_view kOldestWorkerVersion = "0.5.0";

// Returns whether this release of tandem is older than kOldestWorkerVersion.
bool IsOutdated(std::string_view version);

// Returns the message for the operator of an outdated worker.
std::string UpgradeAdvice(std::string_view version);

// The conditions that change a job's figures although its model and backend stay the same.
struct Method {
  // As in Timing.method.
  uint32_t revision = 0;
  bool tuning = false;
  bool fallback_random = false;

  // A result without a timing gets the revision of the worker that produced it.
  static Method Of(const v1::JobSpec& spec, const v1::Result& result);
  static Method Of(const v1::Job& job) { return Of(job.spec(), job.result()); }

  // Parses Series.method. Returns nothing unless it names one of tandem's own timing methods.
  static std::optional<Method> Parse(std::string_view name);

  // Returns Series.method, such as "turns_v2_tuned". `instrument` is kTurns or the name of an
  // instruction counter, and `settings` comes from SettingsSuffix.
  std::string Name(std::string_view instrument, std::string_view settings = "") const;

  // Returns a few words for each way in which this method differs from the default.
  std::vector<std::string> Labels() const;
  // Returns the labels as a phrase, such as "tandem 0.4's method and tuning: true".
  std::string InWords() const;

  bool operator==(const Method&) const = default;
};

inline constexpr std::string_view kTurns = "turns";
inline constexpr std::string_view kFallbackRandomSuffix = "_fallback_random";

// Returns Series.method without the revision, the tuning and the fallback_random suffix.
std::string WithoutMethodParts(std::string_view name);

}  // namespace tandem
