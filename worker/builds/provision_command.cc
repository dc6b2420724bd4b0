#include "worker/builds/provision_command.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>
#include <wordexp.h>

#include <algorithm>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/ids.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"
#include "worker/job/job_error.h"
#include "worker/process/reaper.h"

namespace tandem {
namespace {

// Logs only the start and the end of a build's output, to leave room for the job's own log.
class BuildLog {
 public:
  explicit BuildLog(AttemptFeed& feed) : feed_(feed) {}

  void Add(std::string_view bytes) {
    feed_.Log(bytes.substr(0, kHeadBytes - std::min(seen_, kHeadBytes)));
    seen_ += bytes.size();
    AppendKeepingEnd(tail_, bytes, kTailBytes);
  }

  // Logs the end of the output, and returns it.
  std::string Close() {
    const size_t unsent = seen_ - std::min(seen_, kHeadBytes);
    if (unsent > tail_.size()) {
      feed_.Note(absl::StrCat(unsent - tail_.size(), " bytes of the build's output are left out"));
    }
    feed_.Log(std::string_view(tail_).substr(tail_.size() - std::min(unsent, tail_.size())));
    return ToValidUtf8(tail_);
  }

 private:
  static constexpr size_t kHeadBytes = size_t{128} << 10;
  static constexpr size_t kTailBytes = size_t{64} << 10;

  AttemptFeed& feed_;
  size_t seen_ = 0;
  std::string tail_;
};

// Returns the wait status, or DEADLINE_EXCEEDED.
absl::StatusOr<int> RunUntilExit(std::vector<std::string> argv,
                                 const ProvisionCommand::Options& options, BuildLog& log,
                                 const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(FdPair output, MakePipe());
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  const SpawnOptions spawn{.argv = std::move(argv),
                           .env = options.env,
                           .fds = {output.theirs.get(), output.theirs.get(), null.get()}};
  ABSL_ASSIGN_OR_RETURN(const ReapedProcess process, ReapedProcess::Start(spawn, options.user));
  output.theirs.Close();
  for (const Stopwatch running; running.Elapsed() < options.timeout;) {
    if (stop.stop_requested()) return absl::CancelledError("stopped");
    if (!WaitReadable(output.ours.get(), absl::Milliseconds(50))) continue;
    const std::string bytes = ReadSome(output.ours.get());
    log.Add(bytes);
    if (!bytes.empty()) continue;
    // The reaper is the last to close the pipe, so the command's status is known by now.
    if (const std::optional<int> status = process.ProgramStatus()) return *status;
    return absl::InternalError("the --provision command could not be run");
  }
  return absl::DeadlineExceededError("the build took too long");
}

bool IsOnFullDisk(const fs::path& folder) {
  constexpr uintmax_t kMinFreeBytes = uintmax_t{16} << 20U;
  std::error_code error;
  return fs::space(folder.parent_path(), error).available < kMinFreeBytes && !error;
}

bool IsScript(const fs::path& path, std::string_view content) {
  return content.starts_with("#!") || path.extension() == ".sh" || path.extension() == ".py";
}

}  // namespace

absl::StatusOr<ProvisionCommand> ProvisionCommand::Parse(const std::string& text) {
  ProvisionCommand command;
  if (FindProgram(text).ok()) {
    command.words_ = {text};
  } else if (wordexp_t split{}; wordexp(text.c_str(), &split, WRDE_NOCMD | WRDE_UNDEF) == 0) {
    command.words_.assign(split.we_wordv, split.we_wordv + split.we_wordc);
    wordfree(&split);
  }
  if (command.words_.empty()) {
    return absl::InvalidArgumentError(
        "takes a program and its arguments; put anything that needs a shell in a script");
  }
  const absl::StatusOr<fs::path> program = FindProgram(command.words_.front());
  if (!program.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(program.status().message(), ", or it is not executable"));
  }
  command.words_.front() = *program;
  return command;
}

std::string ProvisionCommand::Identity() const {
  constexpr size_t kMaxScriptBytes = size_t{1} << 20;
  std::vector<std::string> parts;
  for (const std::string& word : words_) {
    // A relative path is another file in another working directory.
    std::error_code error;
    const fs::path path = fs::absolute(word, error).lexically_normal();
    parts.push_back(Exists(path) ? path.string() : word);
    if (!fs::is_regular_file(path, error)) continue;
    const std::string content = ReadFile(path, kMaxScriptBytes).value_or("");
    if (IsScript(path, content)) parts.push_back(content);
  }
  return Digest(parts);
}

absl::Status ProvisionCommand::Run(const std::string& commit, const fs::path& folder,
                                   const Options& options, AttemptFeed& feed,
                                   const std::stop_token& stop) const {
  std::vector<std::string> argv = words_;
  argv.insert(argv.end(), {commit, folder.string()});
  BuildLog log(feed);
  const absl::StatusOr<int> status = RunUntilExit(std::move(argv), options, log, stop);
  const std::string tail = log.Close();

  std::string why;
  if (absl::IsDeadlineExceeded(status.status())) {
    why = absl::StrFormat("was still running after %g s (--build-timeout-seconds)",
                          absl::ToDoubleSeconds(options.timeout));
  } else if (!status.ok()) {
    return {status.status().code(),
            absl::StrCat(status.status().message(), ": ", LastLines(tail, 1, 1000))};
  } else if (*status != 0) {
    why = DescribeExit(*status);
  } else if (access((folder / kBuildInterpreter).c_str(), X_OK) != 0) {
    why = absl::StrCat("did not create the program DIR/", kBuildInterpreter);
  } else {
    return absl::OkStatus();
  }
  const bool full = IsOnFullDisk(folder);
  const bool host_at_fault =
      full || (status.ok() && WIFEXITED(*status) && WEXITSTATUS(*status) == EX_TEMPFAIL);
  const std::string message =
      absl::StrCat("the build of ", commit, " failed: the --provision command ", why,
                   full ? ", and the disk is full" : "");
  v1::Error error =
      ResultOfError(host_at_fault ? v1::ERROR_KIND_INFRA : v1::ERROR_KIND_BUILD, message).error();
  error.set_log_tail(host_at_fault ? ToValidUtf8(LastLines(tail, 40, 4096)) : tail);
  return JobError(error);
}

}  // namespace tandem
