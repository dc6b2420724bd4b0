#include "core/expectations/yaml_plan.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/expectations/fields.h"
#include "core/job/job_match.h"

namespace tandem::expectations {
namespace {

// Jobs that no entry can tell apart, such as repeats or batch sizes.
struct Cell {
  v1::Override::Match match;
  std::vector<Observation> seen;
  // The entries that match it, in order.
  std::vector<int> covering;
};

std::vector<Cell> CellsOf(std::span<const Observation> seen) {
  // An entry for a kind of device also covers its models, so theirs must come after it.
  std::map<std::tuple<std::string, std::string, std::string, std::string, bool, std::string>, Cell>
      by_key;
  for (const Observation& one : seen) {
    const v1::JobSpec& spec = one.job->spec();
    v1::Override::Match match;
    match.set_model(spec.model());
    match.set_backend(spec.candidate().backend().name());
    match.set_dtype(spec.dtype());
    match.set_mode(spec.mode());
    match.set_device(DeviceOf(*one.job));
    Cell& cell = by_key[{match.model(), match.backend(), match.dtype(), match.mode(),
                         !one.job->device().model().empty(), match.device()}];
    cell.match = match;
    cell.seen.push_back(one);
  }
  std::vector<Cell> cells;
  cells.reserve(by_key.size());
  for (auto& [key, cell] : by_key) cells.push_back(std::move(cell));
  return cells;
}

bool HasGlob(const v1::Override::Match& match) {
  return match.model().empty() ||
         absl::StrCat(match.model(), match.backend(), match.dtype(), match.mode(), match.device())
                 .find_first_of("*?") != std::string::npos;
}

class Planner {
 public:
  Planner(const Expectations& entries, const std::string& file_name,
          std::span<const Observation> seen, bool may_change)
      : file_name_(file_name),
        cells_(CellsOf(seen)),
        first_to_change_(may_change ? 0 : entries.size()) {
    for (const v1::Expectation& entry : entries) Add(entry);
  }

  Expectations Plan() {
    for (const Cell& cell : cells_) {
      for (const std::string_view field : kFields) {
        if (Needs(cell, field) && !ChangeEntry(cell, field)) AddEntry(cell, field);
      }
    }
    return entries_;
  }

 private:
  void Add(const v1::Expectation& entry) {
    for (Cell& cell : cells_) {
      if (Covers(entry, *cell.seen[0].job)) cell.covering.push_back(entries_.size());
    }
    *entries_.Add() = entry;
  }

  Expectations View(const Cell& cell) const {
    Expectations view;
    for (const int index : cell.covering) *view.Add() = entries_[index];
    return view;
  }

  bool Needs(const Cell& cell, std::string_view field) const {
    return !Agree(View(cell), cell.seen, field);
  }

  // Whether what this entry said of the field would hold for the cell.
  bool Decides(int index, const Cell& cell, std::string_view field) const {
    const auto own = std::ranges::find(cell.covering, index);
    return own != cell.covering.end() && std::none_of(own + 1, cell.covering.end(), [&](int later) {
             return Sets(entries_[later], field);
           });
  }

  bool ChangeEntry(const Cell& cell, std::string_view field) {
    for (auto index = cell.covering.rbegin(); index != cell.covering.rend(); ++index) {
      const v1::Expectation& entry = entries_[*index];
      // What one backend did is not newly claimed of all.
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
    std::vector<const Cell*> affected;
    std::vector<Observation> seen;
    for (const Cell& cell : cells_) {
      if (!Decides(index, cell, field)) continue;
      if (!Needs(cell, field)) return false;
      affected.push_back(&cell);
      seen.insert(seen.end(), cell.seen.begin(), cell.seen.end());
    }
    const auto settled = [&] {
      return std::ranges::none_of(affected, [&](const Cell* cell) { return Needs(*cell, field); });
    };
    v1::Expectation& entry = entries_[index];
    const v1::Expectation before = entry;
    if (field == kFails) {
      // To say nothing is shorter than `fails: false`, unless an earlier entry then holds.
      entry.clear_error_kinds();
      entry.clear_fails();
      if (settled()) return true;
    }
    entry.MergeFrom(Fitting(seen, field));
    if (settled()) return true;
    entry = before;
    return false;
  }

  void AddEntry(const Cell& cell, std::string_view field) {
    v1::Expectation entry = Fitting(cell.seen, field);
    *entry.mutable_match() = cell.match;
    entry.set_file(file_name_);
    Expectations view = View(cell);
    *view.Add() = entry;
    if (Agree(view, cell.seen, field)) Add(entry);
  }

  const std::string& file_name_;
  std::vector<Cell> cells_;
  int first_to_change_;
  Expectations entries_;
};

}  // namespace

Expectations PlanEntries(const Expectations& entries, const std::string& file_name,
                         std::span<const Observation> seen, bool may_change) {
  return Planner(entries, file_name, seen, may_change).Plan();
}

}  // namespace tandem::expectations
