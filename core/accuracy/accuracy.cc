#include "core/accuracy/accuracy.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/text/text.h"
#include "core/timing/statistics.h"

namespace tandem {
namespace {

// One of the baseline's outputs, with the judgement of the candidate's matching output.
struct Item {
  const v1::Output* leaf;
  bool missing = false;
  std::optional<Versions> versions;
  std::optional<Comparison> comparison;
  Finding finding;
};

bool IsFloating(const Item& item) { return item.comparison && item.comparison->floating; }

class Index {
 public:
  explicit Index(const Outputs* outputs) : outputs_(outputs) {
    if (outputs == nullptr) return;
    for (const v1::Output& leaf : outputs->leaves) leaves_[leaf.name()] = &leaf;
  }

  std::optional<Tensor> Find(const std::string& name) const {
    const auto found = leaves_.find(name);
    if (found == leaves_.end()) return std::nullopt;
    return Tensor{outputs_, found->second};
  }

  // Returns nothing if this run's output has another form, as a data-dependent shape can.
  std::optional<Tensor> FindLike(const v1::Output& leaf) const {
    const std::optional<Tensor> found = Find(leaf.name());
    const bool alike = found && !found->leaf->dtype().empty() &&
                       std::ranges::equal(found->leaf->shape(), leaf.shape()) &&
                       found->leaf->sketch_values() == leaf.sketch_values() &&
                       IsComplex(*found->leaf) == IsComplex(leaf);
    return alike ? found : std::nullopt;
  }

 private:
  static bool IsComplex(const v1::Output& leaf) { return leaf.dtype().starts_with("complex"); }

  const Outputs* outputs_;
  std::map<std::string, const v1::Output*> leaves_;
};

// A backend with its own copy of the model cannot show the state that an inference call changes.
bool MayBeHidden(const v1::Output& leaf) { return leaf.group() == "state"; }

std::string Describe(const v1::Output& leaf) {
  if (leaf.dtype().empty()) return ToValidUtf8(leaf.text().substr(0, 200));
  return absl::StrFormat("%s[%s]", leaf.dtype(), absl::StrJoin(leaf.shape(), ", "));
}

absl::StatusOr<std::vector<Item>> CompareAll(const Outputs& candidate, const Expectation& expected,
                                             double tolerance) {
  const Index candidates(&candidate);
  const Index references(expected.reference);
  const Index jittered(expected.jittered);
  std::vector<Item> items;
  for (const v1::Output& leaf : expected.baseline->leaves) {
    const std::optional<Tensor> actual = candidates.Find(leaf.name());
    if (!actual && MayBeHidden(leaf)) continue;
    Item& item = items.emplace_back(Item{&leaf});
    if (!actual) {
      item.missing = true;
      item.finding = Finding::Failure("structure", "is missing");
    } else if (!HaveOneForm(*actual->leaf, leaf)) {
      item.finding =
          Finding::Failure("structure", absl::StrFormat("is %s, but the baseline's is %s",
                                                        Describe(*actual->leaf), Describe(leaf)));
    } else if (!leaf.dtype().empty()) {
      const Versions versions{
          *actual, {expected.baseline, &leaf}, references.FindLike(leaf), jittered.FindLike(leaf)};
      ABSL_ASSIGN_OR_RETURN(item.comparison, Compare(versions, tolerance));
      item.versions = versions;
    }
  }
  return items;
}

std::map<std::string, Surroundings> SurveyGroups(const std::vector<Item>& items) {
  struct Sums {
    double squares = 0;
    double count = 0;
    std::vector<double> error_shares;
  };
  std::map<std::string, Sums> groups;
  for (const Item& item : items) {
    if (item.leaf->group().empty() || !item.comparison || !item.comparison->floating) continue;
    const Distance& own = item.comparison->baseline_error;
    const Distance& truth = own.count() > 0 ? own : item.comparison->from_baseline;
    Sums& sums = groups[item.leaf->group()];
    const double count = static_cast<double>(truth.count()) * item.comparison->elements_per_value;
    sums.squares += std::pow(truth.scale(), 2) * count;
    sums.count += count;
    if (own.scale() > own.rmse()) sums.error_shares.push_back(own.rmse() / own.scale());
  }
  std::map<std::string, Surroundings> surveyed;
  for (const auto& [group, sums] : groups) {
    surveyed[group] = {
        .group_scale = std::sqrt(sums.squares / std::max(sums.count, 1.0)),
        .group_error_share = sums.error_shares.empty() ? 0 : Median(sums.error_shares)};
  }
  return surveyed;
}

void SurveyJitter(const std::vector<Item>& items, const std::string& group,
                  Surroundings& surroundings) {
  // Skip tensors that are truly zero: their relative errors would only be noise.
  const double least_scale = 1e-4 * surroundings.group_scale;
  std::vector<double> rms_shares;
  for (const Item& item : items) {
    if (item.leaf->group() != group || !item.comparison) continue;
    const Distance& jitter = item.comparison->jitter_error;
    if (jitter.scale() <= least_scale) continue;
    rms_shares.push_back(jitter.rmse() / jitter.scale());
    surroundings.jitter_largest_share =
        std::max(surroundings.jitter_largest_share, jitter.largest_error() / jitter.scale());
  }
  if (!rms_shares.empty()) surroundings.jitter_rms_share = Quantile(rms_shares, 0.9);
}

absl::StatusOr<std::vector<Item>> JudgeAll(const Outputs& candidate, const Expectation& expected,
                                           const AccuracyRule& rule) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Item> items, CompareAll(candidate, expected, rule.tolerance));
  std::map<std::string, Surroundings> groups = SurveyGroups(items);
  for (auto& [group, surroundings] : groups) SurveyJitter(items, group, surroundings);
  for (Item& item : items) {
    if (!item.comparison || !item.versions) continue;
    Surroundings surroundings = groups[item.leaf->group()];
    surroundings.least_scale = item.leaf->least_scale();
    if (item.versions->reference) surroundings.reference_dtype = expected.reference->dtype;
    item.finding = JudgeTensor(*item.comparison, surroundings, rule);
  }
  return items;
}

// Rounds up to two significant figures, so that the user can type the number into a batch.
double RoundedUp(double value) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return std::stod(absl::StrFormat("%.2g", (std::floor(value / unit) + 1) * unit));
}

absl::StatusOr<std::optional<double>> PassingTolerance(const std::vector<Item>& items) {
  double needed = 0;
  for (const Item& item : items) {
    const Finding& finding = item.finding;
    if (!finding.failed()) continue;
    if (!finding.tolerable || !item.versions) return std::nullopt;
    ABSL_ASSIGN_OR_RETURN(const double close, ToleranceToBeClose(*item.versions, finding.scale));
    needed = std::max(needed, std::min(close, finding.tolerance_by_reference.value_or(close)));
  }
  // RoundedUp cannot read a subnormal number back.
  if (!std::isnormal(needed) || needed >= 1) return std::nullopt;
  return RoundedUp(needed);
}

// Returns why a pass would mean nothing, or "" if a pass would be meaningful.
std::string WhyUnverifiable(const std::vector<Item>& items) {
  struct Tally {
    int informative = 0;
    int swamped = 0;
  };
  std::map<std::string, Tally> groups;
  // If there are floating-point outputs, a count or a mask alone does not make a pass meaningful.
  const bool has_floats = std::ranges::any_of(items, [](const Item& item) {
    return IsFloating(item) && item.leaf->group().empty() &&
           item.comparison->from_baseline.count() > 0;
  });
  for (const Item& item : items) {
    if (has_floats && !IsFloating(item) && !item.finding.swamped) continue;
    const std::string whose = absl::StrCat("the baseline's ", item.leaf->name());
    if (item.finding.has_nan) return whose + " has NaNs";
    if (item.finding.swamped && item.leaf->group().empty()) {
      return whose + " is mostly rounding error";
    }
    Tally& tally = groups[item.leaf->group()];
    tally.informative += item.finding.informative ? 1 : 0;
    tally.swamped += item.finding.swamped ? 1 : 0;
  }
  if (groups[""].informative == 0) return "the baseline's outputs are all zero, infinite or empty";
  const auto gradients = groups.find("gradient");
  if (gradients == groups.end()) return "";
  const auto [informative, swamped] = gradients->second;
  if (informative == 0) return "the baseline's gradients are all zero";
  return 2 * swamped > informative ? "most of the baseline's gradients are rounding error" : "";
}

v1::Accuracy Conclude(const Item& item, const Expectation& expected, const AccuracyRule& rule) {
  v1::Accuracy accuracy = item.finding.accuracy;
  accuracy.set_verdict(item.finding.failed() ? v1::VERDICT_FAIL : v1::VERDICT_PASS);
  accuracy.set_output(item.leaf->name());
  accuracy.set_explanation(absl::StrCat(item.leaf->name(), " ", accuracy.explanation()));
  if (item.comparison && item.comparison->elements_per_value > 1) {
    absl::StrAppendFormat(accuracy.mutable_explanation(),
                          " (judged by a sketch, with one value for every %.0f elements)",
                          item.comparison->elements_per_value);
  }
  accuracy.set_tolerance(rule.tolerance);
  if (expected.reference != nullptr) accuracy.set_reference(expected.reference->dtype);
  return accuracy;
}

}  // namespace

absl::StatusOr<v1::Accuracy> JudgeOutputs(const Outputs& candidate, const Expectation& expected,
                                          const AccuracyRule& rule) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Item> items, JudgeAll(candidate, expected, rule));
  const Index wanted(expected.baseline);
  for (const v1::Output& leaf : candidate.leaves) {
    if (wanted.Find(leaf.name()) || MayBeHidden(leaf)) continue;
    items.push_back(
        {.leaf = &leaf,
         .finding = Finding::Failure("structure", "is not among the baseline's outputs")});
  }
  const auto failed = [](const Item& item) { return item.finding.failed(); };
  const auto failures = std::ranges::count_if(items, failed);
  v1::Accuracy accuracy;
  if (const std::string why = WhyUnverifiable(items); failures == 0 && !why.empty()) {
    accuracy.set_verdict(v1::VERDICT_UNVERIFIABLE);
    accuracy.set_explanation(why + ", so a wrong answer could not be told from a right one");
    if (expected.reference != nullptr) accuracy.set_reference(expected.reference->dtype);
    return accuracy;
  }
  // A wrong output spoils the gradients, and a wrong gradient the parameters, so the cause is in
  // the first group that fails.
  const auto first = std::ranges::find_if(items, failed);
  const Item& worst = *std::ranges::max_element(items, {}, [&](const Item& item) {
    const bool eligible = first == items.end() || item.leaf->group() == first->leaf->group();
    return eligible && !item.finding.accuracy.rule().empty() ? item.finding.severity : -1;
  });
  accuracy = Conclude(worst, expected, rule);
  accuracy.set_outputs_checked(items.size());
  accuracy.set_outputs_failed(failures);
  ABSL_ASSIGN_OR_RETURN(const std::optional<double> passing, PassingTolerance(items));
  if (passing) accuracy.set_passing_tolerance(*passing);
  return accuracy;
}

absl::StatusOr<v1::Localization> FindFirstDivergence(const Outputs& candidate,
                                                     const Expectation& expected,
                                                     const AccuracyRule& rule) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Item> items, JudgeAll(candidate, expected, rule));
  v1::Localization found;
  uint32_t checked = 0;
  for (const Item& item : items) {
    if (item.missing) continue;
    ++checked;
    if (item.finding.failed()) {
      found.set_module(item.leaf->module());
      found.set_type(item.leaf->module_type());
      *found.mutable_accuracy() = Conclude(item, expected, rule);
      break;
    }
    found.set_last_good(item.leaf->module());
  }
  if (!found.has_accuracy()) found.mutable_accuracy()->set_verdict(v1::VERDICT_PASS);
  found.mutable_accuracy()->set_outputs_checked(checked);
  return found;
}

bool ReferenceCouldHelp(const v1::Accuracy& accuracy) {
  return accuracy.verdict() == v1::VERDICT_UNVERIFIABLE ||
         (accuracy.verdict() == v1::VERDICT_FAIL && accuracy.rule() != "structure");
}

}  // namespace tandem
