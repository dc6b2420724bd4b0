#include "core/batch/batch_rules.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/batch/device_names.h"
#include "core/batch/file_reference.h"
#include "core/batch/matrix.h"
#include "core/batch/suites.h"
#include "core/batch/vocabulary.h"
#include "core/scheduling/builds.h"
#include "core/scheduling/priority.h"
#include "core/text/text.h"

namespace tandem {
namespace {

constexpr size_t kMaxQuotedBytes = 512;
constexpr size_t kMaxOptionsBytes = 8192;
constexpr double kMaxSeconds = 30 * 24 * 3600;
constexpr int kMaxThreads = 4096;
constexpr int kMaxShapes = 1000;
constexpr int kMaxKeptInputs = 100;
constexpr size_t kMaxOverrideBytes = 16384;
// Each glob is tried on each model, and each override on each job.
constexpr double kMaxGlobTrials = 1e6;
constexpr double kMaxOverrideTrials = 1e7;

using WordParser = absl::StatusOr<std::string> (*)(std::string_view);

absl::Status FieldError(std::string_view path, std::string_view message) {
  return absl::InvalidArgumentError(absl::StrCat(path, ": ", message));
}

std::string Item(std::string_view list, int index) { return absl::StrCat(list, "[", index, "]"); }

absl::Status CheckModelOrBackend(std::string_view path, const std::string& name) {
  if (name.empty()) return FieldError(path, "is empty");
  if (name.starts_with(kFilePrefix) && !FileReference::Parse(name)) {
    return FieldError(path, "write a file as file:PATH:FUNCTION");
  }
  return CheckText(path, name);
}

absl::Status CheckRange(std::string_view path, bool present, double value, double most) {
  if (!present || (value > 0 && value <= most)) return absl::OkStatus();
  return FieldError(path,
                    absl::StrFormat("must be above 0 and at most %.10g, not %g", most, value));
}

absl::Status NormalizeWord(std::string_view path, WordParser parse, std::string& word) {
  absl::StatusOr<std::string> proper = parse(word);
  if (!proper.ok()) return FieldError(path, proper.status().message());
  word = *std::move(proper);
  return absl::OkStatus();
}

template <typename List>
absl::Status CheckNoRepeats(std::string_view path, const List& list) {
  std::set<typename List::value_type> seen;
  for (int i = 0; i < static_cast<int>(list.size()); ++i) {
    if (!seen.insert(list[i]).second) {
      return FieldError(Item(path, i), absl::StrCat("'", list[i], "' is listed twice"));
    }
  }
  return absl::OkStatus();
}

absl::Status NormalizeWords(std::string_view path, WordParser parse,
                            google::protobuf::RepeatedPtrField<std::string>& words) {
  for (int i = 0; i < words.size(); ++i) {
    ABSL_RETURN_IF_ERROR(NormalizeWord(Item(path, i), parse, words[i]));
  }
  return CheckNoRepeats(path, words);
}

// A position or a keyword.
absl::StatusOr<std::string> ParseInput(std::string_view word) {
  constexpr size_t kLongestKeyword = 100;
  word = absl::StripAsciiWhitespace(word);
  // A program that has only floating-point numbers writes 1 as 1.0.
  if (uint32_t position = 0; absl::SimpleAtoi(absl::StripSuffix(word, ".0"), &position)) {
    return absl::StrCat(position);
  }
  const auto fits = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
  };
  if (!word.empty() && word.size() <= kLongestKeyword && !absl::ascii_isdigit(word.front()) &&
      std::ranges::all_of(word, fits) && IsValidUtf8(word)) {
    return std::string(word);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", Printable(word.substr(0, kMaxQuotedBytes)),
                   "' is neither an input's position, counting from 0, nor its keyword"));
}

absl::Status NormalizeKeptInputs(const std::string& path,
                                 google::protobuf::RepeatedPtrField<std::string>& inputs) {
  if (inputs.size() > kMaxKeptInputs) {
    return FieldError(path, absl::StrCat("may name at most ", kMaxKeptInputs, " inputs"));
  }
  return NormalizeWords(path, ParseInput, inputs);
}

absl::Status NormalizeBackends(v1::BatchSpec& spec) {
  if (spec.backends().empty()) spec.add_backends()->set_backend("inductor");
  std::set<std::string> names;
  for (int i = 0; i < spec.backends_size(); ++i) {
    const std::string path = Item("backends", i);
    v1::Backend& backend = *spec.mutable_backends(i);
    absl::StripAsciiWhitespace(backend.mutable_backend());
    if (backend.backend().empty()) return FieldError(path, "needs the key 'backend'");
    ABSL_RETURN_IF_ERROR(CheckModelOrBackend(path, backend.backend()));
    if (backend.name().empty()) backend.set_name(backend.backend());
    ABSL_RETURN_IF_ERROR(CheckText(path + ".name", backend.name()));
    ABSL_RETURN_IF_ERROR(CheckText(path + ".artifact", backend.artifact()));
    if (!backend.artifact().empty() && !IsNative(backend)) {
      return FieldError(path + ".artifact", "is for libtorch_aoti and libtorch_jit");
    }
    if (backend.options().ByteSizeLong() > kMaxOptionsBytes) {
      return FieldError(path + ".options", absl::StrCat("exceed ", kMaxOptionsBytes, " bytes"));
    }
    if (!names.insert(backend.name()).second) {
      return FieldError(path, absl::StrCat("'", backend.name(),
                                           "' is listed twice; give each variant its own 'name'"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckBaseline(const v1::Baseline& baseline) {
  if (!baseline.backend().empty()) {
    ABSL_RETURN_IF_ERROR(CheckModelOrBackend("baseline.backend", baseline.backend()));
  }
  if (!baseline.environment().empty() && !baseline.commit().empty()) {
    return FieldError("baseline", "takes 'environment' or 'commit', not both");
  }
  ABSL_RETURN_IF_ERROR(CheckText("baseline.environment", baseline.environment()));
  if (baseline.commit().empty() || IsBuildable(baseline.commit())) return absl::OkStatus();
  return FieldError(
      "baseline.commit",
      absl::StrCat("'", Printable(baseline.commit().substr(0, kMaxQuotedBytes)),
                   "' is neither a name that git knows here nor an id of ", kBuildableRule));
}

absl::Status NormalizeRequirements(const std::string& path, v1::Requirements& needs) {
  if (!needs.device().empty() && needs.device() != kAnyGpu) {
    ABSL_RETURN_IF_ERROR(NormalizeWord(path + ".device", ParseDevice, *needs.mutable_device()));
  }
  for (int i = 0; i < needs.packages_size(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckText(Item(path + ".packages", i), needs.packages(i)));
  }
  ABSL_RETURN_IF_ERROR(
      CheckRange(path + ".memory_gb", needs.has_memory_gb(), needs.memory_gb(), 1e6));
  return CheckRange(path + ".wait_seconds", needs.has_wait_seconds(), needs.wait_seconds(),
                    kMaxSeconds);
}

absl::Status CheckVariables(const std::string& path, const v1::Override& override) {
  for (const auto& [name, value] : override.env()) {
    const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    if (name.empty() || !std::ranges::all_of(name, allowed)) {
      return FieldError(path, absl::StrCat("'", Printable(name), "' is not a variable's name"));
    }
    if (absl::StrContains(value, '\0'))
      return FieldError(absl::StrCat(path, ".", name), "holds a null byte");
  }
  return absl::OkStatus();
}

absl::Status NormalizeOverride(const std::string& path, v1::Override& override) {
  const auto normalize = [&](std::string_view key, WordParser parse, std::string& glob) {
    if (glob.empty() || glob.find_first_of("*?") != std::string::npos) return absl::OkStatus();
    return NormalizeWord(absl::StrCat(path, ".match.", key), parse, glob);
  };
  v1::Override::Match& match = *override.mutable_match();
  ABSL_RETURN_IF_ERROR(normalize("dtype", ParseDtype, *match.mutable_dtype()));
  ABSL_RETURN_IF_ERROR(normalize("mode", ParseMode, *match.mutable_mode()));
  ABSL_RETURN_IF_ERROR(normalize("device", ParseDevice, *match.mutable_device()));
  if (override.has_tolerance() && !(override.tolerance() >= 0 && override.tolerance() <= 1)) {
    return FieldError(path + ".tolerance", "must be from 0 to 1");
  }
  if (override.ByteSizeLong() > kMaxOverrideBytes) {
    return FieldError(path, absl::StrCat("exceeds ", kMaxOverrideBytes, " bytes"));
  }
  if (override.origin().empty()) override.set_origin(path);
  if (override.has_requires_()) {
    ABSL_RETURN_IF_ERROR(NormalizeRequirements(path + ".requires", *override.mutable_requires_()));
  }
  ABSL_RETURN_IF_ERROR(CheckVariables(path + ".env", override));
  ABSL_RETURN_IF_ERROR(NormalizeKeptInputs(path + ".keep_dtype", *override.mutable_keep_dtype()));
  ABSL_RETURN_IF_ERROR(
      CheckRange(path + ".multiplier", override.has_multiplier(), override.multiplier(), 1e6));
  ABSL_RETURN_IF_ERROR(
      CheckRange(path + ".min_cosine", override.has_min_cosine(), override.min_cosine(), 1));
  ABSL_RETURN_IF_ERROR(CheckRange(path + ".batch_size", override.has_batch_size(),
                                  override.batch_size(), INT32_MAX));
  return CheckRange(path + ".timeout_seconds", override.has_timeout_seconds(),
                    override.timeout_seconds(), kMaxSeconds);
}

absl::Status CheckNumbers(const v1::BatchSpec& spec) {
  for (int i = 0; i < spec.batch_size_size(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckRange(Item("batch_size", i), true, spec.batch_size(i), INT32_MAX));
  }
  ABSL_RETURN_IF_ERROR(CheckNoRepeats("batch_size", spec.batch_size()));
  ABSL_RETURN_IF_ERROR(CheckRange("threads", spec.has_threads(), spec.threads(), kMaxThreads));
  ABSL_RETURN_IF_ERROR(CheckRange("precision", spec.has_precision(), spec.precision(), 1));
  ABSL_RETURN_IF_ERROR(
      CheckRange("max_seconds", spec.has_max_seconds(), spec.max_seconds(), kMaxSeconds));
  // Longer samples of short calls would use up a pair's supply of new input values.
  constexpr double kMaxSampleSeconds = 2;
  ABSL_RETURN_IF_ERROR(CheckRange("sample_seconds", spec.has_sample_seconds(),
                                  spec.sample_seconds(), kMaxSampleSeconds));
  ABSL_RETURN_IF_ERROR(CheckRange("timeout_seconds", spec.has_timeout_seconds(),
                                  spec.timeout_seconds(), kMaxSeconds));
  ABSL_RETURN_IF_ERROR(CheckRange("queue_timeout_seconds", spec.has_queue_timeout_seconds(),
                                  spec.queue_timeout_seconds(), kMaxSeconds));
  ABSL_RETURN_IF_ERROR(CheckRange("repeats", spec.has_repeats(), spec.repeats(), kMaxJobsInBatch));
  return CheckRange("memory_limit_mb", spec.has_memory_limit_mb(), spec.memory_limit_mb(),
                    INT32_MAX);
}

absl::StatusOr<std::string> ParseSuite(std::string_view word) {
  std::string lower = absl::AsciiStrToLower(word);
  // As PyTorch's harness calls it.
  if (lower == "timm_models") return "timm";
  if (Suites().contains(lower)) return lower;
  std::vector<std::string> names;
  for (const auto& [name, suite] : Suites()) names.push_back(name);
  return absl::InvalidArgumentError(UnknownWord("suite", word, names));
}

absl::Status NormalizeModels(v1::BatchSpec& spec) {
  if (spec.models().empty() && spec.suite().empty()) {
    return FieldError("models", "a batch needs at least one model, or a suite");
  }
  std::map<std::string_view, int> places;
  for (int i = 0; i < spec.models_size(); ++i) {
    absl::StripAsciiWhitespace(spec.mutable_models(i));
    ABSL_RETURN_IF_ERROR(CheckModelOrBackend(Item("models", i), spec.models(i)));
    places.emplace(spec.models(i), i);
  }
  for (v1::ModelSettings& settings : *spec.mutable_model_settings()) {
    absl::StripAsciiWhitespace(settings.mutable_model());
    const auto place = places.find(settings.model());
    if (place == places.end()) {
      return FieldError("model_settings", "has a model that 'models' lacks");
    }
    const std::string path = Item("models", place->second);
    ABSL_RETURN_IF_ERROR(CheckRange(path + ".batch_size", settings.has_batch_size(),
                                    settings.batch_size(), INT32_MAX));
    ABSL_RETURN_IF_ERROR(CheckRange(path + ".cpu_batch_size", settings.has_cpu_batch_size(),
                                    settings.cpu_batch_size(), INT32_MAX));
    if (!settings.has_requires_()) continue;
    ABSL_RETURN_IF_ERROR(NormalizeRequirements(path + ".requires", *settings.mutable_requires_()));
  }
  ABSL_RETURN_IF_ERROR(CheckNoRepeats("models", spec.models()));
  if (spec.shapes_size() > kMaxShapes) {
    return FieldError("shapes", absl::StrCat("there may be at most ", kMaxShapes));
  }
  ABSL_RETURN_IF_ERROR(NormalizeWords("shapes", ParseShape, *spec.mutable_shapes()));
  return NormalizeWords("suite", ParseSuite, *spec.mutable_suite());
}

absl::Status CheckGlobs(const v1::BatchSpec& spec) {
  for (const auto& [key, globs] :
       {std::pair("include", &spec.include()), std::pair("exclude", &spec.exclude())}) {
    for (int i = 0; i < globs->size(); ++i) {
      ABSL_RETURN_IF_ERROR(CheckText(Item(key, i), globs->Get(i)));
    }
  }
  double models = spec.models_size();
  for (const std::string& suite : spec.suite()) models += Suites().at(suite).models_size();
  const int globs = spec.include_size() + spec.exclude_size();
  if (models * globs <= kMaxGlobTrials) return absl::OkStatus();
  return FieldError(spec.include().empty() ? "exclude" : "include",
                    absl::StrFormat("%d globs times %.0f models is more than the limit of %.0f",
                                    globs, models, kMaxGlobTrials));
}

absl::Status CheckMatrixSize(const v1::BatchSpec& spec) {
  const double jobs = CountJobs(spec);
  if (jobs == 0) {
    return FieldError(spec.include().empty() ? "exclude" : "include",
                      "no model is left (see tandem list suites NAME)");
  }
  if (jobs > kMaxJobsInBatch) {
    return FieldError("models", absl::StrFormat("the matrix has %.0f jobs, and the limit is %d",
                                                jobs, kMaxJobsInBatch));
  }
  if (jobs * spec.overrides_size() <= kMaxOverrideTrials) return absl::OkStatus();
  return FieldError("overrides",
                    absl::StrFormat("%d overrides times %.0f jobs is more than the limit of %.0f",
                                    spec.overrides_size(), jobs, kMaxOverrideTrials));
}

}  // namespace

absl::Status NormalizeOverrides(v1::BatchSpec& spec) {
  for (int i = 0; i < spec.overrides_size(); ++i) {
    ABSL_RETURN_IF_ERROR(NormalizeOverride(Item("overrides", i), *spec.mutable_overrides(i)));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::BatchSpec> NormalizeBatch(v1::BatchSpec spec) {
  ABSL_RETURN_IF_ERROR(NormalizeModels(spec));
  ABSL_RETURN_IF_ERROR(NormalizeBackends(spec));
  if (spec.modes().empty()) spec.add_modes("inference");
  ABSL_RETURN_IF_ERROR(NormalizeWords("dtypes", ParseDtype, *spec.mutable_dtypes()));
  ABSL_RETURN_IF_ERROR(NormalizeWords("modes", ParseMode, *spec.mutable_modes()));
  ABSL_RETURN_IF_ERROR(NormalizeWords("devices", ParseDevice, *spec.mutable_devices()));
  ABSL_RETURN_IF_ERROR(
      NormalizeWords("advisory_devices", ParseDevice, *spec.mutable_advisory_devices()));
  ABSL_RETURN_IF_ERROR(CheckText("name", spec.name()));
  ABSL_RETURN_IF_ERROR(CheckText("environment", spec.environment()));
  if (!spec.priority().empty()) {
    ABSL_ASSIGN_OR_RETURN(const Priority priority, ParsePriority(spec.priority()),
                          _.SetPrepend() << "priority: ");
    spec.set_priority(Word(priority));
  }
  ABSL_RETURN_IF_ERROR(CheckBaseline(spec.baseline()));
  if (spec.calibration() && !spec.baseline().backend().empty()) {
    return FieldError("baseline.backend", "a calibration compares each backend with itself");
  }
  ABSL_RETURN_IF_ERROR(CheckNumbers(spec));
  ABSL_RETURN_IF_ERROR(NormalizeWords("measures", ParseMeasure, *spec.mutable_measures()));
  ABSL_RETURN_IF_ERROR(NormalizeKeptInputs("keep_dtype", *spec.mutable_keep_dtype()));
  ABSL_RETURN_IF_ERROR(NormalizeOverrides(spec));
  ABSL_RETURN_IF_ERROR(CheckGlobs(spec));
  ABSL_RETURN_IF_ERROR(CheckMatrixSize(spec));
  return spec;
}

}  // namespace tandem
