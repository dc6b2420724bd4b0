#include "client/cli/git.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/process.h"
#include "core/text.h"

namespace tandem {
namespace {

// Empty if git fails or is missing.
std::string Git(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "git");
  return ToValidUtf8(absl::StripAsciiWhitespace(CaptureOutput(arguments).value_or("")));
}

std::string Resolve(const std::string& revision) {
  if (revision.starts_with('-') || revision.starts_with('^')) return "";
  return Git({"rev-parse", "--verify", "--quiet", revision + "^{commit}"});
}

}  // namespace

std::optional<v1::Commit> FindCommit(const std::string& revision) {
  v1::Commit commit;
  commit.set_id(Resolve(revision));
  if (commit.id().empty()) return std::nullopt;
  // The object itself, as `git log` hides the parent in the shallow clones that CI makes.
  const std::string object = Git({"cat-file", "commit", commit.id()});
  for (const std::string_view line : absl::StrSplit(object, '\n')) {
    if (line.empty()) break;
    const std::vector<std::string_view> words = absl::StrSplit(line, ' ');
    if (words[0] == "parent" && commit.parent().empty()) commit.set_parent(words.back());
    if (int64_t seconds = 0; words[0] == "committer" && words.size() > 2 &&
                             absl::SimpleAtoi(words[words.size() - 2], &seconds)) {
      commit.mutable_time()->set_seconds(seconds);
    }
  }
  if (revision == "HEAD" || commit.id() == Resolve("HEAD")) {
    commit.set_branch(Git({"symbolic-ref", "--short", "--quiet", "HEAD"}));
  }
  return commit;
}

}  // namespace tandem
