#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/log_field.h"
#include "base/process.h"
#include "base/rpc.h"
#include "base/stop_signal.h"
#include "client/cli/admin/daemon_log.h"
#include "client/cli/command.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/worker/slurm_worker.h"
#include "core/slurm/worker_supply.h"
#include "core/text/display.h"
#include "tandem/v1/admin.grpc.pb.h"
#include "worker/slurm/commands.h"

namespace tandem {
namespace {

struct FleetArgs {
  SlurmWorkerFlags worker;
  uint32_t max_workers = 0;
  uint32_t jobs_per_worker = 1;
  double interval_seconds = 30;
  bool once = false;
  bool dry_run = false;
  bool json = false;
  DaemonLog log;
};

// What one look at the two queues found, and did.
struct Round {
  uint32_t queued_jobs = 0;
  SupplyPlan plan;
  std::vector<std::string> submitted;
};

class SlurmFleet {
 public:
  SlurmFleet(const FleetArgs& flags, const SlurmWorker& worker, Endpoint coordinator,
             std::stop_token stop)
      : worker_(worker),
        coordinator_(std::move(coordinator)),
        supply_({.max_workers = flags.max_workers,
                 .jobs_per_worker = flags.jobs_per_worker,
                 .idle = absl::Seconds(flags.worker.idle_seconds),
                 .first_pause = 2 * absl::Seconds(flags.interval_seconds)}),
        stop_(std::move(stop)) {}

  absl::StatusOr<Round> Look() {
    // Slurm first: a worker that takes a job in between then counts once too often, not too seldom.
    ABSL_ASSIGN_OR_RETURN(std::vector<Allocation> allocations, ListSlurmJobs(worker_.job_name));
    Round round;
    ABSL_ASSIGN_OR_RETURN(round.queued_jobs, AskDemand());
    round.plan = supply_.Plan(round.queued_jobs, std::move(allocations), absl::Now());
    return round;
  }

  absl::Status Act(Round& round) {
    ABSL_RETURN_IF_ERROR(CancelPendingSlurmJobs(round.plan.to_cancel));
    for (const std::string& id : round.plan.to_cancel) {
      LOG(INFO) << "cancelled a pending worker, as the queue is empty" << Field("slurm_job", id);
    }
    for (int64_t i = 0; i < round.plan.to_submit && !stop_.stop_requested(); ++i) {
      ABSL_RETURN_IF_ERROR(WriteFileDurably(worker_.script_file, worker_.script));
      const absl::StatusOr<std::string> id = SubmitSlurmJob(worker_.sbatch_command);
      if (!id.ok()) {
        supply_.NoteRefusal(absl::Now());
        return id.status();
      }
      LOG(INFO) << "submitted a worker" << Field("slurm_job", *id)
                << Field("queued_jobs", round.queued_jobs);
      round.submitted.push_back(*id);
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<uint32_t> AskDemand() {
    v1::GetDemandRequest request;
    request.set_builds_commits(worker_.builds_commits);
    request.set_device(worker_.device);
    request.mutable_environments()->Add(worker_.environments.begin(), worker_.environments.end());
    const auto demand =
        coordinator_.Call(&v1::AdminService::Stub::GetDemand, request, absl::Seconds(30), stop_);
    if (demand.ok()) return demand->queued_jobs();
    return absl::Status(
        demand.status().code(),
        absl::StrCat("cannot ask the coordinator for its queue: ", demand.status().message()));
  }

  const SlurmWorker& worker_;
  Endpoint coordinator_;
  WorkerSupply supply_;
  std::stop_token stop_;
};

std::string WhyHeldBack(const SupplyPlan& plan, const SlurmWorker& worker) {
  return absl::StrCat(plan.held_back, "; the workers' logs are in ",
                      worker.script_file.parent_path().string());
}

Json RoundAsJson(const Round& round, const SlurmWorker& worker, bool dry_run) {
  return {{"job_name", worker.job_name},
          {"queued_jobs", round.queued_jobs},
          {"pending", round.plan.pending},
          {"running", round.plan.running},
          {"to_submit", round.plan.to_submit},
          {"to_cancel", round.plan.to_cancel},
          {"submitted", round.submitted},
          {"held_back", Text(round.plan.held_back)},
          {"dry_run", dry_run},
          {"command", worker.sbatch_command},
          {"script", worker.script}};
}

std::string RoundAsText(const Round& round, const SlurmWorker& worker, bool dry_run) {
  const SupplyPlan& plan = round.plan;
  std::string text =
      absl::StrCat(Counted(round.queued_jobs, "job"), " queued; ", worker.job_name, " has ",
                   plan.running, " running and ", plan.pending, " pending.\n");
  if (!plan.held_back.empty()) {
    absl::StrAppend(&text, "Held back: ", Printable(WhyHeldBack(plan, worker)), "\n");
  }
  if (!plan.to_cancel.empty()) {
    absl::StrAppend(&text, dry_run ? "Would cancel " : "Cancelled ",
                    absl::StrJoin(plan.to_cancel, ", "), ".\n");
  }
  if (dry_run) {
    absl::StrAppend(&text, "Would submit ", Counted(static_cast<size_t>(plan.to_submit), "worker"),
                    ", each as:\n\n", ShellWords(worker.sbatch_command), "\n\n", worker.script);
  } else if (!round.submitted.empty()) {
    absl::StrAppend(&text, "Submitted ", absl::StrJoin(round.submitted, ", "), ".\n");
  }
  return text;
}

// Outlasts an absent coordinator or controller, but not credentials that never worked.
absl::Status KeepSupplying(SlurmFleet& fleet, const SlurmWorker& worker, absl::Duration interval,
                           const std::stop_token& stop) {
  LOG(INFO) << "supplying workers" << Field("job_name", worker.job_name);
  std::string last_complaint;
  bool ever_answered = false;
  for (absl::Duration wait; SleepUnlessStopped(stop, wait); wait = interval) {
    absl::StatusOr<Round> round = fleet.Look();
    ever_answered |= round.ok();
    const absl::Status status = round.ok() ? fleet.Act(*round) : round.status();
    if (!ever_answered && (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status))) {
      return status;
    }
    std::string complaint(status.message());
    if (status.ok() && !round->plan.held_back.empty()) complaint = WhyHeldBack(round->plan, worker);
    if (complaint == last_complaint || stop.stop_requested()) continue;
    LOG_IF(WARNING, !complaint.empty()) << complaint;
    last_complaint = std::move(complaint);
  }
  return absl::OkStatus();
}

// Two commands that counted the same jobs at once would each fill the room that is left.
absl::StatusOr<Fd> LockFleet(const SlurmWorker& worker) {
  ABSL_RETURN_IF_ERROR(MakeFolders(worker.script_file.parent_path()));
  ABSL_ASSIGN_OR_RETURN(std::optional<Fd> lock,
                        TryLockFile(fs::path(worker.script_file).replace_extension(".lock")));
  if (lock) return *std::move(lock);
  return absl::FailedPreconditionError(absl::StrCat(
      "another command supplies the workers ", worker.job_name, "; stop it, or give --job-name"));
}

absl::StatusOr<Exit> SupplyThroughSlurm(const FleetArgs& flags, const std::stop_token& stop) {
  const bool once = flags.once || flags.dry_run;
  if (flags.json && !once) return absl::InvalidArgumentError("--json needs --once or --dry-run");
  ABSL_ASSIGN_OR_RETURN(const SlurmWorker worker, SlurmWorker::Describe(flags.worker));
  ABSL_ASSIGN_OR_RETURN(const Credentials credentials, flags.worker.credentials.Read());
  ABSL_ASSIGN_OR_RETURN(Endpoint coordinator, Endpoint::Open(flags.worker.server, credentials));
  for (const char* program : {"squeue", "sbatch", "scancel"}) {
    ABSL_RETURN_IF_ERROR(FindProgram(program).status())
        << "run this on a host from which you can submit Slurm jobs";
  }
  Fd lock;
  if (!flags.dry_run) {
    ABSL_ASSIGN_OR_RETURN(lock, LockFleet(worker));
  }
  SlurmFleet fleet(flags, worker, std::move(coordinator), stop);
  if (!once) {
    flags.log.Start();
    ABSL_RETURN_IF_ERROR(KeepSupplying(fleet, worker, absl::Seconds(flags.interval_seconds), stop));
    return Exit::kFine;
  }
  ABSL_ASSIGN_OR_RETURN(Round round, fleet.Look());
  if (!flags.dry_run) {
    const absl::Status acted = fleet.Act(round);
    if (!acted.ok() && !round.submitted.empty()) {
      Say("submitted only " + absl::StrJoin(round.submitted, ", "));
    }
    ABSL_RETURN_IF_ERROR(acted);
  }
  Print(flags.json ? Dump(RoundAsJson(round, worker, flags.dry_run))
                   : RoundAsText(round, worker, flags.dry_run));
  return Exit::kFine;
}

void AddWorkerFlags(CLI::App& parser, SlurmWorkerFlags& flags) {
  const auto add = [&](const char* flag, auto& value, const char* type, const char* help) {
    return parser.add_option(flag, value, help)
        ->type_name(type)
        ->allow_extra_args(false)
        ->group("Each worker");
  };
  add("--sbatch", flags.sbatch_arguments, "OPTION",
      "For sbatch, as in --sbatch=--partition=gpu; repeatable. A GPU's default: --gres=gpu:1");
  add("--setup", flags.setup, "COMMAND", "A line of bash to run before the worker; repeatable");
  add("--python", flags.pythons, "NAME=PATH", "An environment on the nodes; repeatable");
  add("--provision", flags.provision, "CMD", "The command that builds commits on the nodes");
  add("--worker", flags.worker_arguments, "OPTION",
      "For tandem worker, as in --worker=--memory-limit-mb=64000; repeatable");
  add("--exit-when-idle", flags.idle_seconds, "SECONDS", "It leaves after so long without a job")
      ->check(Between(1, 86400))
      ->capture_default_str();
  add("--grace-seconds", flags.grace_seconds, "N",
      "It takes no new job this long before Slurm's time limit")
      ->check(Between(0, 65000));
  add("--program", flags.program, "PATH", "tandem on the nodes. Default: this very file");
  add("--worker-server", flags.worker_server, "HOST:PORT", "If the nodes need another address");
  add("--job-name", flags.job_name, "NAME", "Jobs of this name count as this command's workers");
  add("--log-dir", flags.log_folder, "DIR",
      "Shared with the nodes. Default: ~/.local/state/tandem/slurm");
}

}  // namespace

Command AddFleet(CLI::App& app) {
  const char* const examples =
      "tandem fleet slurm --server bench:7070 --device cpu --max-workers 4 --dry-run\n"
      "tandem fleet slurm --server bench:7070 --token-file worker.token --tls --device h100 "
      "--max-workers 16 --sbatch=--partition=h100 --sbatch=--time=4:00:00";
  CLI::App& fleet = AddParser(app, "fleet", "Start workers on a cluster as jobs arrive", examples);
  fleet.require_subcommand(1);
  CLI::App& parser = AddParser(fleet, "slurm", "Submit workers as Slurm jobs", examples);
  const auto flags = std::make_shared<FleetArgs>();
  parser.add_option("--server", flags->worker.server, "The coordinator")
      ->type_name("HOST:PORT")
      ->envname("TANDEM_SERVER")
      ->required();
  parser
      .add_option("--device", flags->worker.device, "cpu, cuda, rocm, xpu, or a model such as h200")
      ->type_name("DEVICE")
      ->required();
  parser.add_option("--max-workers", flags->max_workers, "Pending and running together")
      ->type_name("N")
      ->check(Between(1, 10000))
      ->required();
  parser.add_option("--jobs-per-worker", flags->jobs_per_worker, "Queued jobs for each new worker")
      ->type_name("N")
      ->check(Between(1, 1e6))
      ->capture_default_str();
  parser.add_option("--interval-seconds", flags->interval_seconds, "Between looks at the queues")
      ->type_name("N")
      ->check(Between(0.1, 86400))
      ->capture_default_str();
  parser.add_flag("--once", flags->once, "Look once, submit what is needed, and return");
  parser.add_flag("--dry-run", flags->dry_run, "Look once, and print what would be submitted");
  parser.add_flag("--json", flags->json, "With either of those: print one JSON document");
  flags->log.AddTo(parser);
  AddWorkerFlags(parser, flags->worker);
  flags->worker.credentials.AddTo(parser);
  return {&fleet,
          [flags](const std::stop_token& stop) { return SupplyThroughSlurm(*flags, stop); }};
}

}  // namespace tandem
