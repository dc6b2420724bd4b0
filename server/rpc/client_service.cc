#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/version.h"
#include "core/batch/matrix.h"
#include "core/text/text.h"
#include "server/on_call/rerun.h"
#include "server/rpc/request_checks.h"
#include "server/rpc/services.h"
#include "server/scheduling/coordinator.h"
#include "server/store/scheduling/job_views.h"
#include "server/store/scheduling/outputs.h"
#include "tandem/v1/client.grpc.pb.h"

namespace tandem {
namespace {

using Context = grpc::ServerContext;

absl::StatusOr<v1::SubmitBatchResponse> Submit(Coordinator& coordinator,
                                               v1::SubmitBatchRequest request,
                                               const Caller& caller) {
  ABSL_RETURN_IF_ERROR(Normalize(request));
  const std::vector<v1::JobSpec> jobs = JobsOf(request);
  return coordinator.Do(
      [&](Scheduler& scheduler) { return scheduler.SubmitBatch(request, jobs, caller); });
}

// What `read` returns for the job, from a snapshot.
template <typename Read>
auto ReadJob(Coordinator& coordinator, const std::string& job_id, const Read& read) {
  return ReadFrom(coordinator,
                  [&](Database& database) -> std::invoke_result_t<Read, Database&, JobKey> {
                    ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(job_id));
                    ABSL_ASSIGN_OR_RETURN(const JobKey key, store::FindJob(database, id));
                    return read(database, key);
                  });
}

absl::StatusOr<v1::Job> ViewJob(Coordinator& coordinator, const std::string& job_id) {
  ABSL_ASSIGN_OR_RETURN(
      const JobKey key,
      ReadJob(
          coordinator, job_id, [](Database&, JobKey job) { return absl::StatusOr<JobKey>(job); }));
  return coordinator.Ask([&](Scheduler& scheduler) { return scheduler.ViewJob(key); });
}

// The job is looked at first, so that if it has ended the log is whole.
absl::StatusOr<v1::ReadLogResponse> LogOf(Coordinator& coordinator,
                                          const v1::ReadLogRequest& request) {
  v1::ReadLogResponse response;
  ABSL_ASSIGN_OR_RETURN(*response.mutable_job(), ViewJob(coordinator, request.job_id()));
  const uint32_t attempts = response.job().attempts();
  if (request.attempt() > attempts) {
    return absl::NotFoundError(
        absl::StrCat("job ", response.job().id(), " has had ", Counted(attempts, "attempt")));
  }
  response.set_attempt(request.attempt() == 0 ? attempts : request.attempt());
  ABSL_ASSIGN_OR_RETURN(*response.mutable_data(), ReadJob(
                                                      coordinator, request.job_id(),
                                                      [&](Database& database, JobKey job) {
                                                        return store::ReadLog(database, job,
                                                                              response.attempt(),
                                                                              request.offset());
                                                      }));
  return response;
}

absl::StatusOr<v1::GetJobResponse> JobWithFiles(Coordinator& coordinator,
                                                const std::string& job_id) {
  v1::GetJobResponse response;
  ABSL_ASSIGN_OR_RETURN(*response.mutable_job(), ViewJob(coordinator, job_id));
  ABSL_ASSIGN_OR_RETURN(*response.mutable_files(), ReadJob(coordinator, job_id, store::FilesOfJob));
  return response;
}

class ClientService final : public v1::ClientService::Service {
 public:
  ClientService(Coordinator& coordinator, Authorizer& authorizer)
      : coordinator_(coordinator), authorizer_(authorizer) {}

  grpc::Status GetServerInfo(Context* context, const v1::GetServerInfoRequest* /*request*/,
                             v1::GetServerInfoResponse* response) override {
    return Serve(authorizer_, context, Role::kAny, response, [&](const Caller& caller) {
      v1::GetServerInfoResponse info;
      info.set_version(Version());
      info.set_embedded(coordinator_.embedded());
      info.set_caller(caller.name);
      info.set_role(Word(caller.role));
      return info;
    });
  }

  grpc::Status SubmitBatch(Context* context, const v1::SubmitBatchRequest* request,
                           v1::SubmitBatchResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response,
                 [&](const Caller& caller) { return Submit(coordinator_, *request, caller); });
  }

  grpc::Status WatchBatch(Context* context, const v1::WatchBatchRequest* request,
                          grpc::ServerWriter<v1::WatchBatchResponse>* stream) override {
    return ToGrpc(Watch(*context, *request, *stream));
  }

  grpc::Status CancelBatch(Context* context, const v1::CancelBatchRequest* request,
                           v1::CancelBatchResponse* response) override {
    return Change(context, response, &Scheduler::CancelBatch, request->batch_id());
  }

  grpc::Status RerunJobs(Context* context, const v1::RerunJobsRequest* request,
                         v1::RerunJobsResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response, [&](const Caller& caller) {
      return FindAndRerun(coordinator_, *request, caller);
    });
  }

  grpc::Status SkipUnrunnableJobs(Context* context, const v1::SkipUnrunnableJobsRequest* request,
                                  v1::SkipUnrunnableJobsResponse* response) override {
    return Change(context, response, &Scheduler::SkipUnrunnableJobs, request->batch_id());
  }

  grpc::Status ReadLog(Context* context, const v1::ReadLogRequest* request,
                       v1::ReadLogResponse* response) override {
    return Look(context, response, [&] { return LogOf(coordinator_, *request); });
  }

  grpc::Status GetSamples(Context* context, const v1::GetSamplesRequest* request,
                          v1::GetSamplesResponse* response) override {
    return Look(context, response,
                [&] { return ReadJob(coordinator_, request->job_id(), store::LatestSamples); });
  }

  grpc::Status GetJob(Context* context, const v1::GetJobRequest* request,
                      v1::GetJobResponse* response) override {
    return Look(context, response, [&] { return JobWithFiles(coordinator_, request->job_id()); });
  }

  grpc::Status GetArtifacts(Context* context, const v1::GetArtifactsRequest* request,
                            v1::GetArtifactsResponse* response) override {
    return Look(context, response,
                [&] { return ReadJob(coordinator_, request->job_id(), store::LatestArtifacts); });
  }

  grpc::Status ListResults(Context* context, const v1::ListResultsRequest* request,
                           v1::ListResultsResponse* response) override {
    return Look(context, response, [&] {
      return ReadFrom(coordinator_,
                      [&](Database& database) { return store::ListResults(database, *request); });
    });
  }

  grpc::Status ListWorkers(Context* context, const v1::ListWorkersRequest* /*request*/,
                           v1::ListWorkersResponse* response) override {
    return Look(context, response, [&] {
      v1::ListWorkersResponse fleet;
      fleet.set_coordinator_version(Version());
      for (v1::WorkerStatus& status : coordinator_.Ask(std::mem_fn(&Scheduler::ViewWorkers))) {
        *fleet.add_workers() = std::move(status);
      }
      return fleet;
    });
  }

 private:
  template <typename Response, typename Answer>
  grpc::Status Look(const Context* context, Response* response, const Answer& answer) {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return answer(); });
  }

  template <typename Response, typename Method, typename Argument>
  grpc::Status Change(const Context* context, Response* response, Method method,
                      const Argument& argument) {
    return Serve(authorizer_, context, Role::kSubmitter, response, [&](const Caller& caller) {
      return coordinator_.Do(
          [&](Scheduler& scheduler) { return (scheduler.*method)(argument, caller); });
    });
  }

  absl::Status Watch(const Context& context, const v1::WatchBatchRequest& request,
                     grpc::ServerWriter<v1::WatchBatchResponse>& stream) {
    ABSL_RETURN_IF_ERROR(authorizer_.Authorize(context, Role::kReader).status());
    ABSL_ASSIGN_OR_RETURN(const auto watch, coordinator_.WatchBatch(request.batch_id()));
    while (true) {
      ABSL_ASSIGN_OR_RETURN(const v1::WatchBatchResponse news, watch->Next(absl::Seconds(1)));
      ABSL_RETURN_IF_ERROR(authorizer_.Authorize(context, Role::kReader).status());
      if (!stream.Write(news)) return absl::CancelledError();
      if (request.follow() ? watch->finished() : news.complete()) return absl::OkStatus();
    }
  }

  Coordinator& coordinator_;
  Authorizer& authorizer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeClientService(Coordinator& coordinator, Authorizer& authorizer) {
  return std::make_unique<ClientService>(coordinator, authorizer);
}

}  // namespace tandem
