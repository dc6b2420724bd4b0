// `run` and `submit`, which differ only in waiting.

#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/batch_flags.h"
#include "client/cli/follow.h"
#include "client/cli/job_json.h"
#include "client/cli/output.h"
#include "client/cli/report.h"
#include "core/matrix.h"

namespace tandem {
namespace {

struct Flags {
  BatchFlags batch;
  ConnectionFlags connection;
  HostFlags host;
  bool dry_run = false;
  bool wait = false;
};

void PrintPlan(const v1::SubmitBatchRequest& request, bool json) {
  std::vector<v1::Job> jobs;
  for (v1::JobSpec& spec : ExpandMatrix(request.spec())) {
    v1::Job& job = jobs.emplace_back();
    *job.mutable_spec() = std::move(spec);
    *job.mutable_commit() = request.commit();
  }
  Print(json ? Dump({{"batch_id", nullptr}, {"jobs", ToJson(jobs)}}) : PlanReport(jobs));
}

absl::StatusOr<Exit> Run(const Flags& flags, const std::stop_token& stop) {
  ABSL_RETURN_IF_ERROR(flags.host.NamedInterpreters().status());
  ABSL_ASSIGN_OR_RETURN(const BatchFile batch, flags.batch.Read());
  ABSL_ASSIGN_OR_RETURN(const auto request,
                        flags.batch.MakeRequest(batch, flags.connection.project));
  const bool json = flags.connection.json;
  if (flags.dry_run) {
    PrintPlan(request, json);
    return Exit::kFine;
  }

  ABSL_ASSIGN_OR_RETURN(const auto connection,
                        Connection::Open(flags.connection, Connection::IfMissing::kCreate, stop));
  ABSL_ASSIGN_OR_RETURN(const v1::SubmitBatchResponse submitted, connection->Submit(request));
  const std::string& id = submitted.batch_id();
  Say(absl::StrCat("batch ", id, submitted.repeated() ? " already has " : " queued with ",
                   Counted(submitted.job_count(), "job"),
                   !flags.wait && connection->embedded()
                       ? "; with no server, 'tandem wait' is what runs them"
                       : ""));
  if (!flags.wait) {
    Print(json ? Dump({{"batch_id", id},
                       {"job_count", submitted.job_count()},
                       {"repeated", submitted.repeated()}})
               : id + "\n");
    return Exit::kFine;
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs, FollowBatch(*connection, id, flags.host));
  PrintBatch(id, jobs, json);
  return ExitAfter(jobs);
}

Command Define(CLI::App& parser, bool wait) {
  const auto flags = std::make_shared<Flags>(Flags{.wait = wait});
  parser.add_flag("--dry-run", flags->dry_run, "List the jobs, and queue nothing");
  flags->host.AddTo(parser);
  flags->batch.AddMatrixTo(parser);
  flags->batch.AddCommitTo(parser);
  AddConnectionFlags(parser, flags->connection);
  return {&parser, [flags](const std::stop_token& stop) { return Run(*flags, stop); }};
}

}  // namespace

Command AddRun(CLI::App& app) {
  return Define(AddParser(app, "run", "Submit a batch, wait for it and print the report",
                          "tandem run examples/quickstart.yaml\n"
                          "tandem run --model timm/resnet18 --backend inductor --batch-size 1"),
                true);
}

Command AddSubmit(CLI::App& app) {
  return Define(
      AddParser(app, "submit", "Queue a batch and print its id",
                "tandem submit nightly.yaml --server bench:7070 --idempotency-key \"$CI_RUN\""),
      false);
}

}  // namespace tandem
