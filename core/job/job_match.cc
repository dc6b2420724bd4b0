#include "core/job/job_match.h"

#include "core/batch/device_names.h"
#include "core/text/text.h"

namespace tandem {
namespace {

bool Fits(const std::string& glob, std::string_view text) {
  return glob.empty() || GlobMatches(glob, text);
}

}  // namespace

bool Matches(const v1::Override::Match& match, const v1::Job& job) {
  const v1::JobSpec& spec = job.spec();
  const std::string device = DeviceOf(job);
  return Fits(match.model(), spec.model()) &&
         Fits(match.backend(), spec.candidate().backend().name()) &&
         Fits(match.dtype(), spec.dtype()) && Fits(match.mode(), spec.mode()) &&
         (Fits(match.device(), device) || Fits(match.device(), KindOfDevice(device)));
}

std::string DeviceOf(const v1::Job& job) {
  const v1::Device& device = job.device();
  if (!device.model().empty()) return device.model();
  return device.kind().empty() ? job.spec().device() : device.kind();
}

}  // namespace tandem
