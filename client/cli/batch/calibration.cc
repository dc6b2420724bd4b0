#include "client/cli/batch/calibration.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/job/job_text.h"
#include "client/cli/output/table.h"
#include "core/job/job_description.h"

namespace tandem {
namespace {

NoiseFloor Summarize(const std::vector<const v1::Job*>& jobs) {
  NoiseFloor floor{.example = *jobs.front(), .jobs = static_cast<int>(jobs.size())};
  double mean_square = 0;
  for (const v1::Job* job : jobs) {
    const v1::Estimate& speedup = job->result().speedup();
    const double error = speedup.value() - 1;
    floor.covering += speedup.low() <= 1 && speedup.high() >= 1 ? 1 : 0;
    floor.worst_error = std::max(floor.worst_error, std::abs(error));
    floor.bias += error / floor.jobs;
    floor.mean_half_width += (speedup.high() - speedup.low()) / 2 / floor.jobs;
    floor.mean_seconds += job->result().time_spent().total() / floor.jobs;
    mean_square += error * error / floor.jobs;
  }
  floor.rms_error = std::sqrt(mean_square);
  return floor;
}

std::string Percent(double fraction) { return absl::StrFormat("%.2f%%", 100 * fraction); }

}  // namespace

std::vector<NoiseFloor> FindNoiseFloors(const std::vector<v1::Job>& jobs) {
  std::map<std::tuple<std::string, std::string, uint32_t>, std::vector<const v1::Job*>> cells;
  for (const v1::Job& job : jobs) {
    if (!job.result().speedup().has_low()) continue;
    cells[{job.worker(), TitleOf(job.spec()), BatchSizeOf(job)}].push_back(&job);
  }
  std::vector<NoiseFloor> floors;
  floors.reserve(cells.size());
  for (const auto& [cell, members] : cells) floors.push_back(Summarize(members));
  return floors;
}

std::string NoiseReport(const std::vector<NoiseFloor>& floors) {
  if (floors.empty()) return "No job gave a speedup.\n";
  Table table({{"worker"},
               {"program"},
               {"batch", true},
               {"RMS error", true},
               {"worst", true},
               {"bias", true},
               {"half-width", true},
               {"intervals holding 1", true},
               {"time a job", true}});
  for (const NoiseFloor& floor : floors) {
    const uint32_t batch_size = BatchSizeOf(floor.example);
    table.AddRow({floor.example.worker(), TitleOf(floor.example.spec()),
                  batch_size > 0 ? absl::StrCat(batch_size) : "", Percent(floor.rms_error),
                  Percent(floor.worst_error), Percent(floor.bias), Percent(floor.mean_half_width),
                  absl::StrCat(floor.covering, " of ", floor.jobs),
                  FormatSeconds(floor.mean_seconds)});
  }
  return table.ToString();
}

Json ToJson(const std::vector<NoiseFloor>& floors) {
  Json json = Json::array();
  for (const NoiseFloor& floor : floors) {
    const Json example = ToJson(floor.example);
    Json row;
    for (const char* key : {"worker", "device", "device_name", "model", "backend", "dtype", "mode",
                            "batch_size", "threads"}) {
      row[key] = example[key];
    }
    row.update({{"jobs", floor.jobs},
                {"intervals_holding_one", floor.covering},
                {"coverage", static_cast<double>(floor.covering) / floor.jobs},
                {"rms_error", floor.rms_error},
                {"worst_error", floor.worst_error},
                {"bias", floor.bias},
                {"mean_half_width", floor.mean_half_width},
                {"mean_seconds", floor.mean_seconds}});
    json.push_back(std::move(row));
  }
  return json;
}

}  // namespace tandem
