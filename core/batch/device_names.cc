#include "core/batch/device_names.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "re2/re2.h"

namespace tandem {
namespace {

// These words say nothing about the model. "r" and "tm" are the remains of "(R)" and "(TM)".
constexpr auto kBrandWords =
    std::to_array<std::string_view>({"nvidia", "geforce", "tesla", "grid", "amd", "intel", "r",
                                     "tm", "data", "center", "gpu", "graphics"});

}  // namespace

std::string ModelOfGpu(std::string_view kind, std::string_view name) {
  static const LazyRE2 kInstinct = {R"(\b(mi\d+))"};
  static const LazyRE2 kWord = {"([a-z0-9]+)"};
  const std::string lower = absl::AsciiStrToLower(name);
  std::string model;
  if (!RE2::PartialMatch(lower, *kInstinct, &model)) {
    std::string_view rest = lower;
    // The words after the one with the number describe the memory or the board.
    for (std::string word; std::ranges::none_of(model, absl::ascii_isdigit) &&
                           RE2::FindAndConsume(&rest, *kWord, &word);) {
      if (!absl::c_linear_search(kBrandWords, word)) model += word;
    }
  }
  model = SpellModel(model);
  if (model.empty() || KindOfDevice(model) == kind) return model;
  // The name of a new series does not reveal its vendor, so put the vendor in front.
  return kind == "cuda" ? "" : SpellModel(absl::StrCat(kind == "rocm" ? "amd" : "intel", model));
}

std::string SpellModel(std::string_view word) {
  static const LazyRE2 kModel = {kGpuModelPattern};
  static const LazyRE2 kNumberedDevice = {kNumberedDevicePattern};
  // The letters after the number name a variant, as in MI325X and H100L.
  static const LazyRE2 kVariant = {"(mi[0-9]+|h100)[a-z]*"};
  static const LazyRE2 kMi300 = {"mi30[0-9][a-z]*"};
  static const LazyRE2 kPonteVecchio = {"pvc|max1[0-9]{3}[a-z]*"};
  if (RE2::FullMatch(word, *kPonteVecchio)) return "pvc";
  if (!RE2::FullMatch(word, *kModel) || RE2::FullMatch(word, *kNumberedDevice)) return "";
  if (RE2::FullMatch(word, *kMi300)) return "mi300";
  std::string model(word);
  RE2::FullMatch(word, *kVariant, &model);
  return model;
}

std::string KindOfDevice(std::string_view word) {
  static const LazyRE2 kAmd = {"(amd|mi[0-9]|radeon).*"};
  static const LazyRE2 kIntel = {"(intel|pvc|arc|flex).*"};
  const std::string model = SpellModel(word);
  if (model.empty()) return std::string(word);
  if (RE2::FullMatch(model, *kAmd)) return "rocm";
  return RE2::FullMatch(model, *kIntel) ? "xpu" : "cuda";
}

}  // namespace tandem
