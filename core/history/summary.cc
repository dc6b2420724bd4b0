#include "core/history/summary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/formats/format.h"
#include "core/history/metrics.h"
#include "core/job/fallback.h"
#include "core/timing/method.h"
#include "core/timing/speedup.h"
#include "core/timing/statistics.h"

namespace tandem {
namespace {

// All that one commit's results say of one model, or of one case of it.
struct Member {
  bool ran = false;
  bool failed = false;
  bool checked = false;
  bool unverifiable = false;
  bool ran_eager = false;
  bool partly_compiled = false;
  // It comes from a plain table, which has no row for a failure.
  bool only_figures = false;
  // The harness's own word for its accuracy run.
  std::string_view harness_word;
  std::vector<const v1::Record*> timed;
};

using Members = std::map<std::string, Member>;

bool IsFromHarness(const v1::Series& series) {
  return series.method() == kPytorchAccuracy || series.method() == kPytorchPerformance;
}

// Not a row of other figures, such as coverage, which is no run of its own.
bool BelongsInSummary(const SeriesAtCommit& one) {
  if (one.series.method() != kSeriesMethod) return one.series.method() != kPytorchOther;
  return std::ranges::any_of(one.records, &v1::Record::has_speedup);
}

void AddSeries(const SeriesAtCommit& one, Member& member) {
  member.only_figures = one.series.method() == kSeriesMethod;
  for (const v1::Record& record : one.records) {
    member.ran |= record.status() != v1::JOB_STATUS_SKIPPED;
    member.failed |= record.status() == v1::JOB_STATUS_FAILED;
    member.checked |= record.verdict() == v1::VERDICT_PASS || record.verdict() == v1::VERDICT_FAIL;
    member.unverifiable |= record.verdict() == v1::VERDICT_UNVERIFIABLE;
    member.partly_compiled |= HasFlagMetric(record, kPartlyCompiled);
    if (HasFlagMetric(record, kRanEager)) {
      member.ran_eager = true;
    } else if (one.series.method() == kPytorchAccuracy) {
      member.harness_word = record.outcome();
    } else if (record.status() == v1::JOB_STATUS_OK) {
      member.timed.push_back(&record);
    }
  }
}

// For each group, its members at each commit that has it.
using Groups = std::map<SummaryGroup, std::map<size_t, Members>>;

Groups GroupsOf(const std::vector<NamedSnapshot>& commits) {
  // A run that fails early has no batch size, so sizes tell members apart only where several ran.
  std::map<std::string_view, std::set<uint32_t>> sizes;
  for (const NamedSnapshot& commit : commits) {
    for (const SeriesAtCommit& one : commit.results) {
      if (one.series.batch_size() > 0) sizes[one.likeness].insert(one.series.batch_size());
    }
  }
  Groups groups;
  for (size_t i = 0; i < commits.size(); ++i) {
    for (const SeriesAtCommit& one : commits[i].results) {
      if (!BelongsInSummary(one)) continue;
      const uint32_t size = sizes[one.likeness].size() > 1 ? one.series.batch_size() : 0;
      const std::string name =
          IsFromHarness(one.series) ? one.series.model() : absl::StrCat(one.likeness, size);
      AddSeries(one, groups[SummaryGroupOf(one.series)][i][name]);
    }
  }
  return groups;
}

// What is not positive was not measured.
using Figure = double (*)(const v1::Record&);

double SpeedupOf(const v1::Record& record) { return record.speedup(); }

double CompileSecondsOf(const v1::Record& record) { return record.compile_seconds(); }

double MemoryRatioOf(const v1::Record& record) {
  for (const v1::Metric& metric : record.metrics()) {
    if (metric.name() == "compression_ratio") return metric.value();
  }
  if (record.peak_memory_bytes() == 0) return 0;
  return static_cast<double>(record.baseline_peak_memory_bytes()) /
         static_cast<double>(record.peak_memory_bytes());
}

std::vector<double> ValuesOf(const Member& member, Figure figure) {
  std::vector<double> values;
  for (const v1::Record* record : member.timed) {
    if (const double value = figure(*record); value > 0) values.push_back(value);
  }
  return values;
}

using Names = std::vector<std::string>;

// The members that have a trusted figure at every commit of their group.
Names CommonMembers(const std::map<size_t, Members>& group, Figure figure) {
  Names common;
  for (const auto& named : group.begin()->second) {
    const auto has_figure = [&](const auto& commit) {
      const auto found = commit.second.find(named.first);
      return found != commit.second.end() && !found->second.failed && !found->second.unverifiable &&
             !ValuesOf(found->second, figure).empty();
    };
    if (std::ranges::all_of(group, has_figure)) common.push_back(named.first);
  }
  return common;
}

struct Common {
  Names with_speedup;
  Names with_compile_seconds;
  Names with_memory_ratio;
};

std::vector<const Member*> Pick(const Members& members, const Names& names) {
  std::vector<const Member*> picked;
  picked.reserve(names.size());
  for (const std::string& name : names) picked.push_back(&members.at(name));
  return picked;
}

std::vector<double> MediansOf(const std::vector<const Member*>& members, Figure figure) {
  std::vector<double> medians;
  medians.reserve(members.size());
  for (const Member* member : members) medians.push_back(Median(ValuesOf(*member, figure)));
  return medians;
}

// With an interval if its runs have one, or else if it has repeats.
v1::Estimate SpeedupEstimate(const Member& member) {
  std::vector<v1::Estimate> stated;
  for (const v1::Record* record : member.timed) {
    if (record->speedup() <= 0 || record->speedup_low() <= 0 || !record->has_speedup_high())
      continue;
    v1::Estimate& estimate = stated.emplace_back();
    estimate.set_value(record->speedup());
    estimate.set_low(record->speedup_low());
    estimate.set_high(record->speedup_high());
  }
  const std::vector<double> logarithms = Logarithms(ValuesOf(member, SpeedupOf));
  if (stated.size() == logarithms.size()) return GeometricMean(stated);
  v1::Estimate estimate;
  estimate.set_value(std::exp(Mean(logarithms)));
  if (std::ranges::min(logarithms) < std::ranges::max(logarithms)) {
    const auto count = static_cast<double>(logarithms.size());
    const double half_width = StudentT(0.95, count - 1) * std::sqrt(Variance(logarithms) / count);
    estimate.set_low(estimate.value() * std::exp(-half_width));
    estimate.set_high(estimate.value() * std::exp(half_width));
  }
  return estimate;
}

void SetGeomean(const std::vector<const Member*>& members, v1::Summary& row) {
  if (members.empty()) return;
  std::vector<v1::Estimate> estimates;
  estimates.reserve(members.size());
  for (const Member* member : members) estimates.push_back(SpeedupEstimate(*member));
  row.set_geomean_models(estimates.size());
  *row.mutable_geomean_speedup() = GeometricMean(estimates);
  if (!std::ranges::all_of(estimates, &v1::Estimate::has_low)) {
    row.mutable_geomean_speedup()->clear_low();
    row.mutable_geomean_speedup()->clear_high();
  }
}

void Count(const Members& members, v1::Summary& row) {
  row.set_models(members.size());
  for (const auto& [name, member] : members) {
    if (member.ran_eager) row.set_ran_eager(row.ran_eager() + 1);
    if (member.partly_compiled) row.set_partly_compiled(row.partly_compiled() + 1);
    if (!member.ran) {
      row.set_skipped(row.skipped() + 1);
    } else if (member.failed) {
      row.set_failed(row.failed() + 1);
    } else if (member.checked && !member.unverifiable) {
      row.set_passed(row.passed() + 1);
    } else {
      row.set_unchecked(row.unchecked() + 1);
    }
  }
}

void ApplyOwnRules(const Common& common, const Members& members, v1::Summary& row) {
  // Where nothing was checked, to run is all that could be asked.
  const bool any_checked =
      std::ranges::any_of(members, [](const auto& member) { return member.second.checked; });
  const double good = any_checked ? row.passed() : row.unchecked();
  const bool only_figures =
      std::ranges::all_of(members, [](const auto& member) { return member.second.only_figures; });
  if (!only_figures && good + row.failed() > 0) row.set_pass_rate(good / (good + row.failed()));
  SetGeomean(Pick(members, common.with_speedup), row);
  const auto medians = [&](const Names& names, Figure figure) {
    return MediansOf(Pick(members, names), figure);
  };
  if (const auto seconds = medians(common.with_compile_seconds, CompileSecondsOf);
      !seconds.empty()) {
    row.set_mean_compile_seconds(Mean(seconds));
  }
  if (const auto ratios = medians(common.with_memory_ratio, MemoryRatioOf); !ratios.empty()) {
    row.set_memory_ratio(std::exp(Mean(Logarithms(ratios))));
  }
}

bool PassesOnDashboard(const Member& member, std::string_view backend) {
  if (backend == "eager") return true;
  if (member.harness_word.empty()) return member.checked && !member.failed;
  return member.harness_word == "pass" || member.harness_word == "pass_due_to_skip" ||
         member.harness_word == "eager_variation";
}

void ApplyDashboardRules(const Members& members, v1::Summary& row) {
  const std::string& backend = row.group().backend();
  const auto averages = [&](Figure figure) {
    constexpr double kFourDecimals = 1e4;
    // So that 1.2345, which a double holds as 1.23449..., is not rounded down.
    constexpr double kSlack = 1e-6;
    std::vector<double> all;
    for (const auto& [name, member] : members) {
      const std::vector<double> values = ValuesOf(member, figure);
      if (values.empty() || !PassesOnDashboard(member, backend)) continue;
      const double average = std::floor(Mean(values) * kFourDecimals + kSlack) / kFourDecimals;
      if (average > 0) all.push_back(average);
    }
    return all;
  };
  const auto passes = std::ranges::count_if(members, [&](const auto& named) {
    const Member& member = named.second;
    return PassesOnDashboard(member, backend) &&
           (!ValuesOf(member, SpeedupOf).empty() || member.harness_word == "pass_due_to_skip" ||
            backend.ends_with("export"));
  });
  row.set_pass_rate(static_cast<double>(passes) / row.models());
  if (const auto speedups = averages(SpeedupOf); !speedups.empty()) {
    row.mutable_geomean_speedup()->set_value(std::exp(Mean(Logarithms(speedups))));
    row.set_geomean_models(speedups.size());
  }
  if (const auto seconds = averages(CompileSecondsOf); !seconds.empty()) {
    row.set_mean_compile_seconds(Mean(seconds));
  }
  if (const auto ratios = averages(MemoryRatioOf); !ratios.empty()) {
    row.set_memory_ratio(Mean(ratios));
  }
}

v1::Series Describe(const SummaryGroup& key) {
  const auto& [suite, backend, dtype, mode, device, device_name, partition, method] = key;
  v1::Series group;
  group.set_suite(suite);
  group.set_backend(backend);
  group.set_dtype(dtype);
  group.set_mode(mode);
  group.set_device(device);
  group.set_device_name(device_name);
  group.set_partition(partition);
  group.set_method(method);
  return group;
}

}  // namespace

SummaryGroup SummaryGroupOf(const v1::Series& series) {
  const size_t slash = series.model().find('/');
  // In an imported name, what stands before a slash is its author.
  const bool has_family = slash != std::string::npos && !series.environment().empty() &&
                          !series.model().starts_with("file:");
  const std::string family = has_family ? series.model().substr(0, slash) : "";
  std::optional<Method> method = Method::Parse(series.method());
  // That is a property of the model, so a suite is not split by it.
  if (method) method->fallback_random = false;
  return {series.suite().empty() ? family : series.suite(),
          series.backend(),
          series.dtype(),
          series.mode(),
          series.device(),
          series.device_name(),
          series.partition(),
          method ? method->Name(kTurns) : ""};
}

v1::SummarizeResponse Summarize(const std::vector<NamedSnapshot>& commits, SummaryRules rules) {
  v1::SummarizeResponse response;
  for (const auto& [key, group] : GroupsOf(commits)) {
    const Common common{CommonMembers(group, SpeedupOf), CommonMembers(group, CompileSecondsOf),
                        CommonMembers(group, MemoryRatioOf)};
    std::set<std::string_view> everyone;
    for (const auto& [commit, members] : group) {
      for (const auto& [name, member] : members) everyone.insert(name);
    }
    for (const auto& [commit, members] : group) {
      v1::Summary& row = *response.add_rows();
      row.set_commit(commits[commit].commit);
      *row.mutable_group() = Describe(key);
      Count(members, row);
      row.set_missing(everyone.size() - members.size());
      if (rules == SummaryRules::kDashboard) {
        ApplyDashboardRules(members, row);
      } else {
        ApplyOwnRules(common, members, row);
      }
    }
  }
  return response;
}

}  // namespace tandem
