#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/runner.pb.h"
#include "worker/process/fork_server.h"
#include "worker/process/message_socket.h"
#include "worker/process/supervisor.h"

namespace tandem {

// A process that runs one side of a job, and dies with this object.
class Subject {
 public:
  // `side` is baseline, candidate or reference.
  static absl::StatusOr<std::unique_ptr<Subject>> Start(Supervisor& supervisor,
                                                        std::shared_ptr<ForkServer> server,
                                                        std::string_view side,
                                                        const v1::SpawnRequest& request);
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject();

  // The subject's process group runs only during a call and is frozen between them, so nothing that
  // it leaves spinning can take from the other side. A failure is a JobError in this `phase`.
  absl::StatusOr<v1::SubjectReply> Call(std::string_view phase, const v1::SubjectRequest& request);

  // Splits Call in two: Send the request, then call RunFor until it returns a reply.
  absl::Status Send(std::string_view phase, const v1::SubjectRequest& request);
  absl::StatusOr<std::optional<v1::SubjectReply>> RunFor(absl::Duration slice);

  // Returns how long the subject was unpaused between two CLOCK_MONOTONIC times of this request.
  absl::Duration TimeRunning(absl::Duration from, absl::Duration to) const;

  // Ends the process, to free its memory. The next request starts a replacement.
  void Evict();
  // Starts the replacement now, and repeats the load and prepare requests.
  absl::Status RestartIfEvicted();

  pid_t pid() const { return pid_; }
  // Returns the memory at the last reply. It is empty on a CPU.
  const v1::DeviceMemory& device_memory() const { return device_memory_; }

 private:
  Subject(Supervisor& supervisor, std::shared_ptr<ForkServer> server, std::string_view side,
          v1::SpawnRequest spawn)
      : supervisor_(supervisor),
        server_(std::move(server)),
        side_(side),
        spawn_(std::move(spawn)) {}

  absl::Status Fork();
  absl::Status CheckReply(const v1::SubjectReply& reply, bool was_refused_memory) const;

  // Returns DEADLINE_EXCEEDED at the time `end`.
  absl::Status AwaitReply(int fd, absl::Duration end);
  // Fails if the attempt must end, or the subject has died.
  absl::Status Poll();
  // Logs the subject's pending output, and returns whether there was any.
  bool ReadOutput();
  void ReadRemainingOutput();
  absl::Status Explain(const absl::Status& failure, bool device_full);
  v1::Error ExplainDeath();
  std::string CollectStacks();

  Supervisor& supervisor_;
  std::shared_ptr<ForkServer> server_;
  std::string side_;
  v1::SpawnRequest spawn_;
  // The requests that made the subject ready: `load`, and then `prepare`.
  std::vector<v1::SubjectRequest> setup_;
  bool evicted_ = true;
  pid_t pid_ = 0;
  MessageSocket socket_{Fd()};
  Fd output_;
  std::string output_tail_;
  bool reaped_ = false;
  v1::DeviceMemory device_memory_;
  // These fields describe the last request.
  std::string phase_;
  int expected_reply_ = 0;
  std::vector<std::pair<absl::Duration, absl::Duration>> slices_;
  Stopwatch since_poll_;
};

}  // namespace tandem
