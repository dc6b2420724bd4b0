#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tandem/v1/runner.pb.h"
#include "worker/fork_server.h"
#include "worker/message_socket.h"
#include "worker/supervisor.h"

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

  pid_t pid() const { return pid_; }

 private:
  Subject(Supervisor& supervisor, std::shared_ptr<ForkServer> server, std::string_view side,
          std::string stacks_file, ForkServer::Child child);

  absl::Status AwaitReply(int fd);
  // Returns whether there was any.
  bool ReadOutput();
  void ReadRemainingOutput();
  absl::Status Explain(std::string_view phase, const absl::Status& failure, bool device_busy);
  v1::Error ExplainDeath();
  std::string CollectStacks();

  Supervisor& supervisor_;
  std::shared_ptr<ForkServer> server_;
  std::string side_;
  std::string stacks_file_;
  pid_t pid_;
  MessageSocket socket_;
  Fd output_;
  std::string output_tail_;
  bool reaped_ = false;
};

}  // namespace tandem
