#include "core/job_match.h"

#include <algorithm>

#include "core/text.h"
#include "core/vocabulary.h"

namespace tandem {
namespace {

bool Fits(const std::string& glob, std::string_view text) {
  return glob.empty() || GlobMatches(glob, text);
}

std::string_view KindOf(std::string_view device) {
  const auto* const known = std::ranges::find(kDeviceModels, device, &DeviceModel::model);
  return known == kDeviceModels.end() ? device : known->kind;
}

}  // namespace

bool Matches(const v1::Override::Match& match, const v1::Job& job) {
  const v1::JobSpec& spec = job.spec();
  const std::string device = DeviceOf(job);
  return Fits(match.model(), spec.model()) &&
         Fits(match.backend(), spec.candidate().backend().name()) &&
         Fits(match.dtype(), spec.dtype()) && Fits(match.mode(), spec.mode()) &&
         (Fits(match.device(), device) || Fits(match.device(), KindOf(device)));
}

std::string DeviceOf(const v1::Job& job) {
  const v1::Device& device = job.device();
  if (!device.model().empty()) return device.model();
  return device.kind().empty() ? job.spec().device() : device.kind();
}

}  // namespace tandem
