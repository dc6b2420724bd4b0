#include "client/cli/batch/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/process.h"
#include "client/cli/job/job_text.h"
#include "client/cli/output/output.h"
#include "core/batch/vocabulary.h"
#include "core/job/job_description.h"

namespace tandem {
namespace {

// CI systems kill a step that prints nothing for a long time.
constexpr absl::Duration kMaxSilence = absl::Minutes(1);

std::string FitToTerminal(std::string line) {
  winsize size{};
  const size_t columns =
      ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
  while (CharacterCount(line) >= columns || !IsValidUtf8(line)) line.pop_back();
  return line;
}

}  // namespace

std::string TimeLeftUntil(const google::protobuf::Timestamp& finish) {
  const int64_t minutes =
      absl::ToInt64Minutes(absl::FromUnixSeconds(finish.seconds() + 30) - absl::Now());
  return minutes < 1 ? "under a minute left" : absl::StrCat("about ", minutes, " min left");
}

Progress::Progress(size_t job_count, bool own_workers)
    : job_count_(job_count),
      own_workers_(own_workers),
      live_(isatty(STDERR_FILENO) != 0 && GetEnv("TERM") != "dumb") {}

void Progress::Update(const v1::WatchBatchResponse& update) {
  for (const v1::Job& job : update.jobs()) UpdateJob(job);
  time_left_ =
      update.has_expected_finish_time() ? ", " + TimeLeftUntil(update.expected_finish_time()) : "";
  if (live_) {
    DrawLiveLine();
  } else if (since_line_.Elapsed() > kMaxSilence) {
    Note(absl::StrFormat("%d of %d jobs have ended, and %d are running%s", ended_.size(),
                         job_count_, running_.size(), time_left_));
  }
}

void Progress::UpdateJob(const v1::Job& job) {
  if (!HasEnded(job.status())) ended_.erase(job.id());
  if (!own_workers_ && !job.waiting_reason().empty() &&
      printed_reasons_.insert(job.waiting_reason()).second) {
    Note(absl::StrCat(job.id(), " is waiting: ", job.waiting_reason()));
  }
  if (job.status() == v1::JOB_STATUS_RUNNING) {
    if (running_.insert_or_assign(job.id(), job).second && !live_) {
      Note(absl::StrCat(job.id(), " ", TitleOf(job.spec()), ": running on ", job.worker()));
    }
    return;
  }
  running_.erase(job.id());
  if (HasEnded(job.status()) && ended_.insert(job.id()).second) {
    Note(absl::StrFormat("[%d/%d] %s: %s", ended_.size(), job_count_, TitleOf(job.spec()),
                         OutcomeOf(job)));
  }
}

void Progress::Note(const std::string& line) {
  EraseLiveLine();
  PrintMessage(line);
  since_line_ = {};
}

void Progress::DrawLiveLine() {
  const int64_t seconds = absl::ToInt64Seconds(since_start_.Elapsed());
  std::string line = absl::StrFormat("%d:%02d  %d/%d%s", seconds / 60, seconds % 60, ended_.size(),
                                     job_count_, time_left_);
  if (running_.size() > 1) absl::StrAppend(&line, "  ", running_.size(), " running");
  if (running_.empty()) {
    absl::StrAppend(&line, "  waiting for a worker");
  } else {
    const v1::Job& job = running_.begin()->second;
    absl::StrAppend(&line, "  ", TitleOf(job.spec()), "  ", job.activity());
  }
  Write(stderr, "\r\033[K" + FitToTerminal(Printable(line)));
}

void Progress::EraseLiveLine() const {
  if (live_) Write(stderr, "\r\033[K");
}

}  // namespace tandem
