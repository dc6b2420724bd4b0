#pragma once

#include <map>
#include <set>
#include <string>

#include "base/clock.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

// Returns text such as "about 12 min left".
std::string TimeLeftUntil(const google::protobuf::Timestamp& finish);

// Prints a batch's progress to standard error. A terminal also gets a live status line.
class Progress {
 public:
  // `own_workers` means that the caller starts the workers, so waiting for one is not reported.
  Progress(size_t job_count, bool own_workers);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { EraseLiveLine(); }

  void Update(const v1::WatchBatchResponse& update);
  void Note(const std::string& line);

 private:
  void UpdateJob(const v1::Job& job);
  void DrawLiveLine();
  void EraseLiveLine() const;

  size_t job_count_;
  bool own_workers_;
  bool live_;
  // The text is empty, or starts with a comma.
  std::string time_left_;
  Stopwatch since_start_;
  Stopwatch since_line_;
  std::map<std::string, v1::Job> running_;
  std::set<std::string> ended_;
  std::set<std::string> printed_reasons_;
};

}  // namespace tandem
