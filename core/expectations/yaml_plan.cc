#include "core/expectations/yaml_plan.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/expectations/fields.h"
#include "core/job/job_description.h"

namespace tandem::expectations {
namespace {

// Jobs that no entry can tell apart, such as repeats or batch sizes.
struct JobGroup {
  v1::Override::Match match;
  std::vector<Observation> observations;
  // The indexes of the entries that match these jobs, in order.
  std::vector<int> covering;
};

std::vector<JobGroup> GroupJobs(std::span<const Observation> observations) {
  // An entry for "cuda" also covers "h100", so the key sorts models of device after kinds.
  std::map<std::tuple<std::string, std::string, std::string, std::string, bool, std::string>,
           JobGroup>
      by_key;
  for (const Observation& observation : observations) {
    const v1::JobSpec& spec = observation.job->spec();
    v1::Override::Match match;
    match.set_model(spec.model());
    match.set_backend(spec.candidate().backend().name());
    match.set_dtype(spec.dtype());
    match.set_mode(spec.mode());
    match.set_device(DeviceOf(*observation.job));
    JobGroup& group = by_key[{match.model(), match.backend(), match.dtype(), match.mode(),
                              !observation.job->device().model().empty(), match.device()}];
    group.match = match;
    group.observations.push_back(observation);
  }
  std::vector<JobGroup> groups;
  groups.reserve(by_key.size());
  for (auto& [key, group] : by_key) groups.push_back(std::move(group));
  return groups;
}

bool HasGlob(const v1::Override::Match& match) {
  return match.model().empty() ||
         absl::StrCat(match.model(), match.backend(), match.dtype(), match.mode(), match.device())
                 .find_first_of("*?") != std::string::npos;
}

class Planner {
 public:
  Planner(const Expectations& entries, const std::string& file_name,
          std::span<const Observation> observations, bool may_change)
      : file_name_(file_name),
        groups_(GroupJobs(observations)),
        first_to_change_(may_change ? 0 : entries.size()) {
    for (const v1::Expectation& entry : entries) Add(entry);
  }

  Expectations Plan() {
    for (const JobGroup& group : groups_) {
      for (const std::string_view field : kFields) {
        if (NeedsChange(group, field) && !ChangeEntry(group, field)) AddEntry(group, field);
      }
    }
    return entries_;
  }

 private:
  void Add(const v1::Expectation& entry) {
    for (JobGroup& group : groups_) {
      if (Covers(entry, *group.observations[0].job)) group.covering.push_back(entries_.size());
    }
    *entries_.Add() = entry;
  }

  Expectations CoveringEntries(const JobGroup& group) const {
    Expectations view;
    for (const int index : group.covering) *view.Add() = entries_[index];
    return view;
  }

  bool NeedsChange(const JobGroup& group, std::string_view field) const {
    return !Agrees(CoveringEntries(group), group.observations, field);
  }

  // Returns whether the entry covers the group, and no later entry overrides the field.
  bool Decides(int index, const JobGroup& group, std::string_view field) const {
    const auto own = std::ranges::find(group.covering, index);
    return own != group.covering.end() &&
           std::none_of(own + 1, group.covering.end(),
                        [&](int later) { return Sets(entries_[later], field); });
  }

  bool ChangeEntry(const JobGroup& group, std::string_view field) {
    for (auto index = group.covering.rbegin(); index != group.covering.rend(); ++index) {
      const v1::Expectation& entry = entries_[*index];
      // Add a field only to an entry that names a backend: one backend's result is not true of all.
      const bool holds = Sets(entry, field);
      if (*index >= first_to_change_ && !HasGlob(entry.match()) &&
          (holds || !entry.match().backend().empty()) && TryChange(*index, field)) {
        return true;
      }
      if (holds) break;
    }
    return false;
  }

  bool TryChange(int index, std::string_view field) {
    std::vector<const JobGroup*> affected;
    std::vector<Observation> observations;
    for (const JobGroup& group : groups_) {
      if (!Decides(index, group, field)) continue;
      if (!NeedsChange(group, field)) return false;
      affected.push_back(&group);
      observations.insert(observations.end(), group.observations.begin(), group.observations.end());
    }
    const auto settled = [&] {
      return std::ranges::none_of(
          affected, [&](const JobGroup* group) { return NeedsChange(*group, field); });
    };
    v1::Expectation& entry = entries_[index];
    const v1::Expectation before = entry;
    if (field == kFails) {
      // Prefer removing `fails` to writing `fails: false`, unless an earlier entry would then
      // apply.
      entry.clear_error_kinds();
      entry.clear_fails();
      if (settled()) return true;
    }
    entry.MergeFrom(BestFit(observations, field));
    if (settled()) return true;
    entry = before;
    return false;
  }

  void AddEntry(const JobGroup& group, std::string_view field) {
    v1::Expectation entry = BestFit(group.observations, field);
    *entry.mutable_match() = group.match;
    entry.set_file(file_name_);
    Expectations view = CoveringEntries(group);
    *view.Add() = entry;
    if (Agrees(view, group.observations, field)) Add(entry);
  }

  const std::string& file_name_;
  std::vector<JobGroup> groups_;
  int first_to_change_;
  Expectations entries_;
};

}  // namespace

Expectations PlanEntries(const Expectations& entries, const std::string& file_name,
                         std::span<const Observation> observations, bool may_change) {
  return Planner(entries, file_name, observations, may_change).Plan();
}

}  // namespace tandem::expectations
