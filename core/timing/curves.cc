#include "core/timing/curves.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/timing/speedup.h"

namespace tandem {
namespace {

auto KeyOf(const v1::Job& job) {
  const v1::JobSpec& spec = job.spec();
  return std::tuple(spec.model(), spec.dtype(), spec.mode(), job.device().name(), spec.threads());
}

bool IsTimed(const v1::Result& one) {
  return one.has_speedup() || (!one.fallback().empty() && one.has_latency_ms());
}

void AddCurve(const v1::Job& job, Chart& chart) {
  const v1::Peak& peak = chart.job.result().peak();
  Curve curve{.backend = job.spec().candidate().backend().name(),
              .job_id = job.id(),
              .commit = job.commit().id()};
  std::vector<v1::Estimate> speedups;
  for (const v1::Result& one : job.result().cases()) {
    if (std::ranges::find(chart.shapes, one.shape()) == chart.shapes.end()) {
      chart.shapes.push_back(one.shape());
    }
    if (one.status() != v1::JOB_STATUS_OK || !IsTimed(one) ||
        one.accuracy().verdict() == v1::VERDICT_UNVERIFIABLE) {
      continue;
    }
    const auto point = [&](const v1::Latency& latency) {
      return Point{one.shape(), latency.median() / 1000, Rates::Of(one.work(), latency, peak)};
    };
    if (one.has_speedup()) {
      curve.points.push_back(point(one.latency_ms()));
      curve.points.back().speedup = one.speedup();
      speedups.push_back(one.speedup());
    } else {
      curve.eager_seconds[one.shape()] = one.latency_ms().median() / 1000;
    }
    Curve& baseline = chart.curves.front();
    if (baseline.At(one.shape()) == nullptr)
      baseline.points.push_back(point(one.baseline_latency_ms()));
  }
  // A sweep in which a case fell back to eager has no speedup as a whole.
  if (curve.eager_seconds.empty() && !speedups.empty())
    curve.geomean_speedup = GeometricMean(speedups);
  chart.curves.push_back(std::move(curve));
}

// Divides speedups, not latencies. Each speedup was measured against the same baseline, so a
// change in the machine between the two jobs cancels.
void AddRatio(const Curve& curve, const Curve& over, Chart& chart) {
  if (!curve.geomean_speedup || !over.geomean_speedup) return;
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
    if (std::ranges::none_of(job.result().cases(), IsTimed)) continue;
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

}  // namespace tandem
