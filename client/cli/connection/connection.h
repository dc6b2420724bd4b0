#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/clock.h"
#include "client/cli/connection/connection_flags.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

class Endpoint;
class Server;

std::filesystem::path DefaultDatabase();

// A client's way to a coordinator: a server, or else whichever command has the database open. If
// none has, or that one ends, this process becomes the coordinator. Calls outlast a restart.
class Connection {
 public:
  enum class IfMissing { kCreate, kFail };

  // NOT_FOUND if there is no database and none is to be created.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const ConnectionFlags& flags,
                                                          IfMissing if_missing,
                                                          std::stop_token stop);
  ~Connection();

  // No standing server is behind it, so jobs run only if a command starts workers.
  bool embedded() const { return embedded_; }
  const std::string& address() const { return address_; }
  // Both are empty for --server.
  const std::filesystem::path& database() const { return database_; }
  const std::filesystem::path& socket() const { return socket_; }

  // From now on, calls fail with DEADLINE_EXCEEDED once this much time has passed.
  void LimitTime(absl::Duration limit) { deadline_ = MonotonicNow() + limit; }

  absl::StatusOr<v1::SubmitBatchResponse> Submit(const v1::SubmitBatchRequest& request);
  absl::StatusOr<v1::CancelBatchResponse> Cancel(const std::string& batch_id);
  absl::Status SkipUnrunnableJobs(const std::string& batch_id);
  absl::StatusOr<v1::ReadLogResponse> ReadLog(const v1::ReadLogRequest& request);
  absl::StatusOr<v1::GetJobResponse> GetJob(const std::string& job_id);
  absl::StatusOr<v1::GetArtifactsResponse> GetArtifacts(const std::string& job_id);
  absl::StatusOr<v1::ListWorkersResponse> ListWorkers();

  // A batch's jobs as they are now, in order.
  absl::StatusOr<std::vector<v1::Job>> Jobs(const std::string& batch_id);
  // When the batch that was last looked at should end, if there is any telling.
  const std::optional<google::protobuf::Timestamp>& expected_finish() const {
    return expected_finish_;
  }

  // Calls `on_news` at least every second until every job has ended. A job may come again
  // unchanged.
  using OnNews = absl::FunctionRef<absl::Status(const v1::WatchBatchResponse&)>;
  absl::Status Follow(const std::string& batch_id, OnNews on_news);

  // For calls of other services; see ask.h.
  const Endpoint& endpoint() const { return *endpoint_; }
  const std::stop_token& stop() const { return stop_; }
  absl::Duration TimeLeft() const { return deadline_ - MonotonicNow(); }
  // Repeats a call for as long as it fails because the coordinator is away, within reason.
  absl::Status Persist(absl::FunctionRef<absl::Status()> call);

 private:
  explicit Connection(std::stop_token stop);

  absl::Status Greet(const Credentials& credentials);
  absl::Status CoordinateIfNobodyDoes();
  // Given a failed call, waits until it is worth repeating, or fails.
  absl::Status Recover(const absl::Status& failure);
  absl::Status Watch(const std::string& batch_id, bool follow, OnNews on_news);

  std::stop_token stop_;
  std::string address_;
  std::filesystem::path database_;
  std::filesystem::path socket_;
  bool greeted_ = false;
  bool embedded_ = false;
  absl::Duration deadline_ = absl::InfiniteDuration();
  std::optional<Stopwatch> since_lost_;
  std::optional<absl::Status> failed_handshake_;
  std::optional<google::protobuf::Timestamp> expected_finish_;
  std::unique_ptr<Server> own_coordinator_;
  std::unique_ptr<Endpoint> endpoint_;
};

}  // namespace tandem
