#include "client/cli/bisection/follow_bisection.h"

#include <optional>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/stop_signal.h"
#include "client/cli/bisection/bisection_report.h"
#include "client/cli/connection/ask.h"
#include "client/cli/connection/local_worker_pool.h"
#include "client/cli/output/output.h"
#include "core/bisection/wording.h"
#include "tandem/v1/bisect.grpc.pb.h"

namespace tandem {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(250);

bool IsRunning(const v1::Bisection& search) {
  return search.state() == v1::BISECTION_STATE_RUNNING;
}

// Says each thing once.
class ProgressPrinter {
 public:
  // `own_workers`: the caller starts the workers, so it is no news that a job waits for one.
  explicit ProgressPrinter(bool own_workers) : own_workers_(own_workers) {}

  void Update(const v1::Bisection& search) {
    for (; told_ < search.steps_size(); ++told_) {
      const v1::BisectionStep& step = search.steps(told_);
      if (step.outcome() == v1::STEP_OUTCOME_PENDING) break;
      Say(StepLine(step, search.symptom()));
    }
    if (told_ == search.steps_size()) return;
    if (std::exchange(summary_, search.summary()) != search.summary()) Say(summary_);
    const std::string& activity = search.steps(told_).activity();
    if (!own_workers_ && activity.starts_with(bisection::kWaiting) &&
        reasons_.insert(activity).second) {
      Say(activity);
    }
  }

 private:
  bool own_workers_;
  int told_ = 0;
  std::string summary_;
  std::set<std::string> reasons_;
};

absl::Status Follow(Connection& connection, const HostFlags& host, v1::Bisection& search) {
  if (!IsRunning(search)) return absl::OkStatus();
  if (search.bad().tree().empty()) {
    ABSL_RETURN_IF_ERROR(CheckCanBuild(connection, host));
  }
  std::optional<LocalWorkerPool> crew;
  if (connection.embedded()) {
    crew.emplace(connection, search.id(),
                 std::set<std::string>(search.devices().begin(), search.devices().end()), host,
                 [](const std::string& line) { Say(line); });
  } else if (!host.provision.empty() || !host.pythons.empty()) {
    Say("--provision and --python have no effect here, as the server's workers run the jobs");
  }
  ProgressPrinter narrator(connection.embedded());
  for (narrator.Update(search); IsRunning(search); narrator.Update(search)) {
    if (crew) {
      ABSL_RETURN_IF_ERROR(crew->Poll());
    }
    if (!SleepUnlessStopped(connection.stop(), kPollInterval)) {
      return absl::CancelledError("interrupted");
    }
    ABSL_ASSIGN_OR_RETURN(search, GetBisection(connection, search.id()));
  }
  return absl::OkStatus();
}

// Any answer is a success, as the command was asked for one and not to judge a change.
Exit ExitAfter(const v1::Bisection& search) {
  switch (search.state()) {
    case v1::BISECTION_STATE_INCONCLUSIVE:
    case v1::BISECTION_STATE_CANCELLED:
      return Exit::kJobFailed;
    case v1::BISECTION_STATE_FAILED:
      return Exit::kServiceFailed;
    default:
      return Exit::kFine;
  }
}

}  // namespace

absl::Status CheckCanBuild(const Connection& connection, const HostFlags& host) {
  if (!connection.embedded() || !host.provision.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "without a server, a bisection needs --provision CMD to build each commit; only the commits "
      "of the git checkout that has all of the batch's files need none");
}

absl::StatusOr<v1::Bisection> GetBisection(Connection& connection, const std::string& id) {
  v1::GetBisectionRequest request;
  request.set_id(id);
  ABSL_ASSIGN_OR_RETURN(v1::GetBisectionResponse response,
                        Ask(connection, &v1::BisectionService::Stub::GetBisection, request));
  return std::move(*response.mutable_bisection());
}

void PrintBisection(const v1::Bisection& search, bool json) {
  Print(json ? Dump(ToJson(search)) : BisectionReport(search));
}

absl::StatusOr<Exit> FollowBisection(Connection& connection, v1::Bisection search,
                                     const HostFlags& host, bool json) {
  const absl::Status followed = Follow(connection, host, search);
  if (absl::IsCancelled(followed)) {
    Say(connection.embedded()
            ? absl::StrCat("interrupted; its steps are kept, and 'tandem bisections wait ",
                           search.id(), search.bad().tree().empty() ? " --provision ..." : "",
                           "' goes on from here")
            : absl::StrCat("interrupted; it goes on, unless you run 'tandem bisections cancel ",
                           search.id(), "'"));
  }
  ABSL_RETURN_IF_ERROR(followed);
  PrintBisection(search, json);
  return ExitAfter(search);
}

}  // namespace tandem
