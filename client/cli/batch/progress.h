#pragma once

#include <map>
#include <set>
#include <string>

#include "base/clock.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

// Such as "about 12 min left".
std::string TimeLeftUntil(const google::protobuf::Timestamp& finish);

// Tells standard error how a batch is going: in plain lines, with a live one below on a terminal.
class Progress {
 public:
  // `own_workers`: the caller starts the workers, so it is no news that a job waits for one.
  Progress(size_t job_count, bool own_workers);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { EraseLiveLine(); }

  void Update(const v1::WatchBatchResponse& news);
  void Note(const std::string& line);

 private:
  void UpdateJob(const v1::Job& job);
  void DrawLiveLine();
  void EraseLiveLine() const;

  size_t job_count_;
  bool own_workers_;
  bool live_;
  // Empty, or with a comma before it.
  std::string time_left_;
  Stopwatch since_start_;
  Stopwatch since_line_;
  std::map<std::string, v1::Job> running_;
  std::set<std::string> ended_;
  std::set<std::string> reasons_told_;
};

}  // namespace tandem
