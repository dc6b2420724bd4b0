#include "core/job/job_description.h"

#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/batch/device_names.h"
#include "core/batch/vocabulary.h"
#include "core/scheduling/builds.h"
#include "core/text/display.h"
#include "core/text/text.h"

namespace tandem {
namespace {

bool GlobSelects(const std::string& glob, std::string_view text) {
  return glob.empty() || GlobMatches(glob, text);
}

}  // namespace

bool Matches(const v1::Override::Match& match, const v1::Job& job) {
  const v1::JobSpec& spec = job.spec();
  const std::string device = DeviceOf(job);
  return GlobSelects(match.model(), spec.model()) &&
         GlobSelects(match.backend(), spec.candidate().backend().name()) &&
         GlobSelects(match.dtype(), spec.dtype()) && GlobSelects(match.mode(), spec.mode()) &&
         (GlobSelects(match.device(), device) || GlobSelects(match.device(), KindOfDevice(device)));
}

std::string DeviceOf(const v1::Job& job) {
  const v1::Device& device = job.device();
  if (!device.model().empty()) return device.model();
  return device.kind().empty() ? job.spec().device() : device.kind();
}

std::string DescribeMatch(const v1::Override::Match& match) {
  std::string text;
  for (const auto& [field, glob] : {std::pair{"model", &match.model()},
                                    {"backend", &match.backend()},
                                    {"dtype", &match.dtype()},
                                    {"mode", &match.mode()},
                                    {"device", &match.device()}}) {
    if (!glob->empty()) absl::StrAppend(&text, text.empty() ? "" : ", ", field, " ", *glob);
  }
  return text;
}

std::string CommandToReproduce(const v1::Job& job, std::string_view connection_flags) {
  std::string command = absl::StrCat("tandem reproduce ", job.id(),
                                     connection_flags.empty() ? "" : " ", connection_flags);
  std::set<std::string> flags;
  for (const v1::SideSpec* side : {&job.spec().candidate(), &job.spec().baseline()}) {
    if (!BuiltCommit(job.spec(), *side).empty()) {
      flags.insert(" --provision CMD");
    } else if (side->environment() != kDefaultEnvironment) {
      flags.insert(" --python " + ShellWord(side->environment() + "=python3"));
    }
  }
  for (const std::string& flag : flags) command += flag;
  return command;
}

}  // namespace tandem
