#include "worker/worker.h"

#include <algorithm>
#include <thread>

#include "absl/log/log.h"
#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "base/ids.h"
#include "base/rpc.h"
#include "base/stop_signal.h"
#include "base/version.h"
#include "core/text.h"
#include "core/vocabulary.h"
#include "google/protobuf/util/time_util.h"
#include "tandem/v1/worker.grpc.pb.h"
#include "worker/job_run.h"

namespace tandem {
namespace {

using Stub = v1::WorkerService::Stub;

constexpr absl::Duration kCallTimeout = absl::Seconds(30);
constexpr uint64_t kReferenceCacheBytes = uint64_t{2} << 30U;

// Waits longer after each failure, with jitter so that a fleet does not come back all at once.
class Backoff {
 public:
  bool Wait(const absl::Status& failure, const std::stop_token& stop) {
    if (stop.stop_requested()) return false;
    LOG_IF(WARNING, delay_ == kFirst) << "will keep trying the coordinator: " << failure.message();
    const absl::Duration delay = std::exchange(delay_, std::min(2 * delay_, kLongest));
    return SleepUnlessStopped(stop, delay * absl::Uniform(random_, 0.5, 1.0));
  }

 private:
  static constexpr absl::Duration kFirst = absl::Milliseconds(50);
  static constexpr absl::Duration kLongest = absl::Seconds(2);

  absl::Duration delay_ = kFirst;
  absl::BitGen random_;
};

class Daemon {
 public:
  Daemon(Endpoint coordinator, const JobResources& resources, const StateFolder& state,
         std::stop_token stop)
      : coordinator_(std::move(coordinator)),
        resources_(resources),
        state_(state),
        stop_(std::move(stop)) {}

  void Run() {
    // First, as asking for a lease gives up the one that a spooled result belongs to.
    for (const v1::FinishAttemptRequest& finished : state_.Spooled()) Deliver(finished);
    while (const std::optional<v1::Lease> lease = AwaitLease()) {
      const v1::JobSpec& spec = lease->spec();
      LOG(INFO) << "running " << lease->job_id() << ": " << spec.model() << ", "
                << spec.candidate().backend().name() << ", " << spec.dtype();
      const v1::FinishAttemptRequest finished = Attempt(*lease);
      LOG(INFO) << lease->job_id() << ": "
                << (finished.has_result() ? Word(finished.result().status()) : "stopped");
      const absl::Status spooled = state_.Spool(finished);
      LOG_IF(ERROR, !spooled.ok()) << "the result is held in memory alone: " << spooled.message();
      Deliver(finished);
    }
  }

 private:
  // Empty once the worker is to stop.
  std::optional<v1::Lease> AwaitLease() {
    v1::AcquireLeaseRequest request;
    *request.mutable_worker() = resources_.worker;
    request.set_request_id(RandomId(26));
    for (Backoff backoff; !stop_.stop_requested();) {
      auto response = coordinator_.Call(&Stub::AcquireLease, request, kCallTimeout, stop_);
      if (!response.ok()) {
        backoff.Wait(response.status(), stop_);
      } else if (response->has_lease()) {
        return std::move(*response->mutable_lease());
      } else {
        backoff = {};
      }
    }
    return std::nullopt;
  }

  v1::FinishAttemptRequest Attempt(const v1::Lease& lease) {
    v1::FinishAttemptRequest finished;
    AttemptFeed feed;
    {
      std::stop_source stop_job;
      const std::stop_callback with_the_worker(stop_, [&] { stop_job.request_stop(); });
      const std::jthread heartbeat([&](const std::stop_token& job_ended) {
        if (!KeepLease(lease, feed, job_ended)) stop_job.request_stop();
      });
      finished = RunJob(lease, resources_, feed, stop_job.get_token());
    }
    finished.set_token(lease.token());
    *finished.mutable_output() = feed.Unacknowledged();
    return finished;
  }

  // Returns false if the coordinator says to stop. Its mere absence is no reason to: nobody else
  // can use this device, and the result may yet count.
  bool KeepLease(const v1::Lease& lease, AttemptFeed& feed, const std::stop_token& job_ended) {
    const absl::Duration duration = absl::Milliseconds(
        google::protobuf::util::TimeUtil::DurationToMilliseconds(lease.duration()));
    v1::ReportProgressRequest request;
    request.set_token(lease.token());
    *request.mutable_worker() = resources_.worker;
    while (SleepUnlessStopped(job_ended, std::min(duration / 4, absl::Milliseconds(500)))) {
      request.set_activity(feed.activity());
      *request.mutable_output() = feed.Unacknowledged();
      const auto response = coordinator_.Call(&Stub::ReportProgress, request,
                                              std::max(duration / 3, absl::Seconds(1)), job_ended);
      if (!response.ok()) continue;
      if (response->stop()) return false;
      feed.Acknowledge(request.output());
    }
    return true;
  }

  // Tries until it succeeds. If the worker is stopping, tries once more and leaves it in the spool.
  void Deliver(const v1::FinishAttemptRequest& finished) {
    for (Backoff backoff;;) {
      const bool last_try = stop_.stop_requested();
      const absl::Status status =
          coordinator_
              .Call(&Stub::FinishAttempt, finished, last_try ? absl::Seconds(2) : kCallTimeout,
                    last_try ? std::stop_token() : stop_)
              .status();
      if (status.ok()) return state_.Unspool(finished);
      if (absl::IsNotFound(status) || absl::IsInvalidArgument(status)) {
        LOG(ERROR) << "a result was refused, and is kept as " << state_.SetAside(finished) << ": "
                   << status.message();
        return;
      }
      if (last_try) return;
      backoff.Wait(status, stop_);
    }
  }

  Endpoint coordinator_;
  const JobResources& resources_;
  const StateFolder& state_;
  std::stop_token stop_;
};

}  // namespace

absl::Status RunWorker(const WorkerOptions& options, const StateFolder& state,
                       const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const Endpoint coordinator,
                        Endpoint::Open(options.server, options.credentials));
  v1::Worker worker;
  worker.set_id(state.worker_id());
  worker.set_name(ToValidUtf8(options.name));
  worker.set_host(ToValidUtf8(HostName()));
  worker.set_version(Version());
  *worker.mutable_device() = options.device.device;
  for (const char* mode : {"inference", "training", "generation"}) worker.add_modes(mode);
  worker.set_batch_id(options.batch_id);

  ABSL_ASSIGN_OR_RETURN(
      Environments environments,
      Environments::Create(options.interpreters, options.device.env, options.cache_folder));
  for (const auto& [name, python] : options.interpreters) {
    const auto packages = environments.Check(name, worker.device().kind(), stop);
    const absl::Status& usable = packages.status();
    if (absl::IsCancelled(usable)) return absl::OkStatus();
    if (usable.ok()) {
      worker.add_environments(name);
      (*worker.mutable_packages())[name] = *packages;
    } else if (name == kDefaultEnvironment && options.default_is_a_guess &&
               options.interpreters.size() > 1) {
      LOG(WARNING) << "there is no default environment: " << usable.message();
    } else {
      return absl::FailedPreconditionError(absl::StrCat(
          usable.message(), "; name another interpreter with --python ", name, "=PATH"));
    }
  }

  const ReferenceCache references(options.cache_folder / "references", kReferenceCacheBytes);
  PeakCache peaks;
  const JobResources resources{worker, environments,    references,
                               peaks,  state.scratch(), options.memory_limit_bytes};
  LOG(INFO) << "worker " << worker.name() << " has " << worker.device().name() << ", and calls "
            << options.server;
  Daemon(coordinator, resources, state, stop).Run();
  return absl::OkStatus();
}

}  // namespace tandem
