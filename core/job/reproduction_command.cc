#include "core/job/reproduction_command.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "core/scheduling/builds.h"
#include "core/text/display.h"

namespace tandem {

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
