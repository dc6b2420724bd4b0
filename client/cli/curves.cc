#include "client/cli/curves.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/job_text.h"
#include "client/cli/result_json.h"
#include "client/cli/table.h"
#include "core/speedup.h"
#include "core/text.h"

namespace tandem {
namespace {

auto KeyOf(const v1::Job& job) {
  const v1::JobSpec& spec = job.spec();
  return std::tuple(spec.model(), spec.dtype(), spec.mode(), job.device().name(), spec.threads());
}

void AddCurve(const v1::Job& job, Chart& chart) {
  const v1::Peak& peak = chart.job.result().peak();
  Curve curve{job.spec().candidate().backend().name()};
  std::vector<v1::Estimate> speedups;
  for (const v1::Result& one : job.result().cases()) {
    if (std::ranges::find(chart.shapes, one.shape()) == chart.shapes.end()) {
      chart.shapes.push_back(one.shape());
    }
    if (one.status() != v1::JOB_STATUS_OK || !one.has_speedup() ||
        one.accuracy().verdict() == v1::VERDICT_UNVERIFIABLE) {
      continue;
    }
    const auto point = [&](const v1::Latency& latency) {
      return Point{one.shape(), latency.median() / 1000, Rates::Of(one.work(), latency, peak)};
    };
    curve.points.push_back(point(one.latency_ms()));
    curve.points.back().speedup = one.speedup();
    speedups.push_back(one.speedup());
    Curve& baseline = chart.curves.front();
    if (baseline.At(one.shape()) == nullptr)
      baseline.points.push_back(point(one.baseline_latency_ms()));
  }
  if (!speedups.empty()) curve.geomean_speedup = GeometricMean(speedups);
  chart.curves.push_back(std::move(curve));
}

// From speedups, not latencies: each was measured in turns with the same baseline, so a change in
// the machine between the two jobs cancels.
void AddRatio(const Curve& curve, const Curve& over, Chart& chart) {
  std::vector<v1::Estimate> ratios;
  for (const Point& point : curve.points) {
    const Point* other = over.At(point.shape);
    if (other != nullptr && point.speedup && other->speedup) {
      ratios.push_back(RatioOf(*point.speedup, *other->speedup));
    }
  }
  if (ratios.empty() || curve.backend == over.backend) return;
  chart.ratios.push_back({curve.backend, over.backend, GeometricMean(ratios), ratios.size()});
}

std::string CellOf(const Point* point) {
  if (point == nullptr) return "-";
  const Rates& rates = point->rates;
  if (rates.main() == 0) return FormatSeconds(point->seconds);
  return absl::StrCat(
      FormatSeconds(point->seconds), ", ",
      FormatRate(rates.main(), rates.flops_per_second.has_value()),
      rates.share_of_peak ? absl::StrFormat(" (%.0f%%)", 100 * *rates.share_of_peak) : "");
}

}  // namespace

const Point* Curve::At(const std::string& shape) const {
  const auto found = std::ranges::find(points, shape, &Point::shape);
  return found == points.end() ? nullptr : &*found;
}

std::string Chart::Title() const {
  return absl::StrCat(job.spec().model(), ", ", job.spec().dtype(), ", ", job.spec().mode(),
                      ", on ", job.device().name());
}

bool Chart::CountsFlops() const {
  return std::ranges::any_of(job.result().cases(),
                             [](const v1::Result& one) { return one.work().has_flops(); });
}

double Chart::Peak() const {
  const v1::Peak& peak = job.result().peak();
  return CountsFlops() ? peak.flops_per_second() : peak.bytes_per_second();
}

std::vector<Chart> MakeCharts(const std::vector<v1::Job>& jobs) {
  std::vector<Chart> charts;
  for (const v1::Job& job : jobs) {
    if (std::ranges::none_of(job.result().cases(), &v1::Result::has_speedup)) continue;
    auto chart = std::ranges::find(charts, KeyOf(job), [](const Chart& c) { return KeyOf(c.job); });
    if (chart == charts.end()) {
      const std::string baseline = job.spec().baseline().backend().name() + " (baseline)";
      chart = charts.insert(chart, {.job = job, .curves = {{baseline}}});
    }
    AddCurve(job, *chart);
  }
  for (Chart& chart : charts) {
    for (size_t later = 2; later < chart.curves.size(); ++later) {
      for (size_t earlier = 1; earlier < later; ++earlier) {
        AddRatio(chart.curves[later], chart.curves[earlier], chart);
      }
    }
  }
  return charts;
}

std::string ChartReport(const Chart& chart) {
  std::vector<Table::Column> columns = {{"shape"}};
  for (const Curve& curve : chart.curves) {
    columns.push_back({curve.backend, true});
    columns.push_back({"speedup"});
  }
  Table table(columns);
  for (const std::string& shape : chart.shapes) {
    std::vector<std::string> cells = {shape};
    for (const Curve& curve : chart.curves) {
      const Point* point = curve.At(shape);
      cells.push_back(CellOf(point));
      cells.push_back(point != nullptr && point->speedup ? FormatSpeedup(*point->speedup) : "");
    }
    table.AddRow(std::move(cells));
  }
  std::string report = absl::StrCat(
      Printable(chart.Title()),
      chart.Peak() > 0
          ? "; shares are of its measured peak, " + FormatRate(chart.Peak(), chart.CountsFlops())
          : "",
      "\n", table.ToString());
  for (const Curve& curve : chart.curves) {
    if (!curve.geomean_speedup) continue;
    absl::StrAppend(&report, Printable(curve.backend), ": geomean speedup ",
                    FormatSpeedup(*curve.geomean_speedup), " over ",
                    Counted(curve.points.size(), "point"), "\n");
  }
  for (const CurveRatio& ratio : chart.ratios) {
    absl::StrAppend(&report, Printable(ratio.backend), " against ", Printable(ratio.over), ": ",
                    FormatSpeedup(ratio.geomean), " over ", Counted(ratio.points, "point"), "\n");
  }
  return report;
}

Json ToJson(const Chart& chart) {
  Json curves = Json::array();
  for (const Curve& curve : chart.curves) {
    if (!curve.geomean_speedup) continue;
    curves.push_back({{"backend", curve.backend},
                      {"geomean_speedup", ToJson(*curve.geomean_speedup)},
                      {"points", curve.points.size()}});
  }
  Json ratios = Json::array();
  for (const CurveRatio& ratio : chart.ratios) {
    ratios.push_back({{"backend", ratio.backend},
                      {"over", ratio.over},
                      {"geomean", ToJson(ratio.geomean)},
                      {"points", ratio.points}});
  }
  const v1::JobSpec& spec = chart.job.spec();
  return {{"model", spec.model()},         {"dtype", spec.dtype()}, {"mode", spec.mode()},
          {"device", DeviceOf(chart.job)}, {"curves", curves},      {"ratios", ratios}};
}

}  // namespace tandem
