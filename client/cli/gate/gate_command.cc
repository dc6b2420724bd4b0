#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/batch/follow.h"
#include "client/cli/batch/progress.h"
#include "client/cli/command.h"
#include "client/cli/connection/ask.h"
#include "client/cli/connection/query.h"
#include "client/cli/gate/expectation_files.h"
#include "client/cli/gate/report_flags.h"
#include "client/cli/output/output.h"
#include "client/cli/sources/git.h"
#include "client/cli/sources/git_files.h"
#include "client/cli/sources/tree_sender.h"
#include "core/batch/vocabulary.h"
#include "tandem/v1/gate.grpc.pb.h"

namespace tandem {
namespace {

using Stub = v1::GateService::Stub;

constexpr absl::Duration kTimeToJudge = absl::Minutes(5);

struct GateArgs {
  std::string batch_id;
  std::string commit;
  std::string merge_base;
  std::vector<std::string> expected;
  bool update = false;
  std::vector<std::string> ignored;
  std::string reason;
  std::optional<double> threshold;
  std::optional<double> rule_out;
  bool no_runs = false;
  bool wait = false;
  double timeout_seconds = std::numeric_limits<double>::infinity();
  GateReportFlags report;
  ConnectionFlags connection;
  HostFlags host;
};

absl::Status CheckUsage(const GateArgs& flags) {
  const auto refuse_if = [](bool wrong, std::string_view message) {
    return wrong ? absl::InvalidArgumentError(message) : absl::OkStatus();
  };
  absl::Status status =
      refuse_if(flags.batch_id.empty() == flags.commit.empty(), "give either BATCH_ID or --commit");
  status.Update(refuse_if(flags.ignored.empty() != flags.reason.empty(),
                          "--ignore and --reason go together"));
  status.Update(refuse_if(flags.update && flags.expected.empty(), "--update needs --expected"));
  status.Update(flags.host.NamedInterpreters().status());
  status.Update(flags.report.Check());
  return status;
}

// Where git does not know, the coordinator may.
void AddWhatGitKnows(const v1::Commit& commit, bool uncommitted, const std::string& named,
                     v1::GateTerms& terms) {
  std::string base = MergeBase(commit.id(), named);
  if (base.empty() && !named.empty()) base = ResolveRevision(named);
  if (base.empty() && !named.empty() && !ResolveRevision(commit.id()).empty()) {
    Say(absl::StrCat("warning: --merge-base: git does not know '", named, "'"));
  }
  if (base.empty()) base = named;
  // A commit of the trunk is its own merge base. One that is only proposed can seem to be, in a
  // clone that has no other branch.
  if (named.empty() && base == commit.id()) {
    if (!uncommitted) base = commit.parent();
    if (commit.pull_request()) base.clear();
  }
  if (base.empty()) return;
  terms.set_merge_base(base);
  for (std::string& ancestor : FirstParents(base)) terms.add_ancestors(std::move(ancestor));
  for (std::string& path : ChangedFiles(base, commit.id()))
    terms.add_changed_files(std::move(path));
}

absl::StatusOr<v1::GateReport> Triage(Connection& connection, const v1::TriageRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const v1::TriageResponse response,
                        Ask(connection, &Stub::Triage, request, kTimeToJudge));
  return response.report();
}

absl::StatusOr<std::vector<v1::Job>> JobsOf(Connection& connection, const v1::GateReport& report) {
  std::vector<v1::Job> all;
  for (const std::string& batch : report.batch_ids()) {
    ABSL_ASSIGN_OR_RETURN(std::vector<v1::Job> jobs, connection.Jobs(batch));
    std::ranges::move(jobs, std::back_inserter(all));
  }
  for (const v1::JudgedJob& job : report.jobs()) {
    if (job.has_imported()) all.push_back(job.imported());
  }
  return all;
}

absl::Status SendMergeBase(Connection& connection, v1::GateTerms& terms) {
  const std::string base = ResolveRevision(terms.merge_base());
  if (base.empty()) return absl::OkStatus();
  const absl::StatusOr<std::string> tree = TreeSender(connection).SendCommit(CheckoutRoot(), base);
  if (tree.ok()) terms.set_merge_base_tree(*tree);
  // A reader's gate runs nothing.
  return absl::IsPermissionDenied(tree.status()) ? absl::OkStatus() : tree.status();
}

absl::StatusOr<v1::RunGateRequest> MakeRequest(Connection& connection, const GateArgs& flags) {
  v1::TriageRequest look;
  v1::GateScope& scope = *look.mutable_scope();
  scope.set_batch_id(flags.batch_id);
  scope.set_project(flags.connection.project);
  scope.set_commit(flags.commit);
  ABSL_ASSIGN_OR_RETURN(v1::GateReport first, Triage(connection, look));
  if (first.jobs().empty() && ExpandGitNames({scope.mutable_commit()})) {
    ABSL_ASSIGN_OR_RETURN(first, Triage(connection, look));
  }
  v1::RunGateRequest request;
  *request.mutable_scope() = scope;
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs, JobsOf(connection, first));
  const bool uncommitted = !jobs.empty() && jobs.front().spec().sources().uncommitted();
  AddWhatGitKnows(first.commit(), uncommitted, flags.merge_base, *request.mutable_terms());
  if (flags.threshold) request.mutable_terms()->set_threshold(*flags.threshold);
  if (flags.rule_out) request.mutable_terms()->set_rule_out(*flags.rule_out);
  request.mutable_ignored_job_ids()->Assign(flags.ignored.begin(), flags.ignored.end());
  request.set_ignore_reason(flags.reason);
  request.set_no_runs(flags.no_runs);
  request.set_retry_runs(!flags.no_runs);
  const bool has_trees = std::ranges::any_of(
      jobs, [](const v1::Job& job) { return !job.spec().candidate().tree().empty(); });
  if (has_trees && !flags.no_runs) {
    ABSL_RETURN_IF_ERROR(SendMergeBase(connection, *request.mutable_terms()));
  }
  // Without trees or either flag, nothing says that workers of ours would run what the batch ran.
  if (connection.embedded() &&
      (has_trees || !flags.host.provision.empty() || !flags.host.pythons.empty())) {
    ABSL_RETURN_IF_ERROR(flags.host.DescribeWorkers(request));
  }
  return request;
}

// One vendor's outage must not hold up the verdict, so advisory jobs that no worker can run are
// not waited for. Nor are ignored ones.
absl::Status FollowOnServer(Connection& connection, const std::string& batch_id,
                            const v1::GateReport& report) {
  std::set<std::string> advisory;
  std::set<std::string> ignored;
  for (const v1::Finding& finding : report.findings()) {
    if (finding.advisory()) advisory.insert(finding.job_id());
    if (!finding.ignore_reason().empty()) ignored.insert(finding.job_id());
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs, connection.Jobs(batch_id));
  Progress progress(jobs.size(), false);
  std::set<std::string> awaited;
  bool enough = false;
  const absl::Status status = connection.Follow(batch_id, [&](const v1::WatchBatchResponse& news) {
    progress.Update(news);
    for (const v1::Job& job : news.jobs()) {
      const bool hopeless = advisory.contains(job.id()) && !job.waiting_reason().empty();
      awaited.erase(job.id());
      if (!HasEnded(job.status()) && !hopeless && !ignored.contains(job.id()))
        awaited.insert(job.id());
    }
    enough = news.complete() && awaited.empty();
    return enough ? absl::AbortedError("enough") : absl::OkStatus();
  });
  return enough ? absl::OkStatus() : status;
}

absl::Status Follow(Connection& connection, const GateArgs& flags, const std::string& batch_id,
                    const v1::GateReport& report, absl::Duration timeout) {
  connection.LimitTime(timeout);
  const absl::Status status = connection.embedded()
                                  ? FollowBatch(connection, batch_id, flags.host, timeout).status()
                                  : FollowOnServer(connection, batch_id, report);
  connection.LimitTime(absl::InfiniteDuration());
  return absl::IsDeadlineExceeded(status) ? absl::OkStatus() : status;
}

absl::StatusOr<v1::GateReport> JudgeAsReader(Connection& connection, const GateArgs& flags,
                                             const v1::RunGateRequest& request) {
  Say("this token cannot queue runs for evidence, so the gate judges by what is known");
  v1::TriageRequest look;
  *look.mutable_scope() = request.scope();
  *look.mutable_terms() = request.terms();
  ABSL_ASSIGN_OR_RETURN(v1::GateReport report, Triage(connection, look));
  if (!flags.wait) return report;
  const Stopwatch since_start;
  for (const std::string& batch : report.batch_ids()) {
    ABSL_RETURN_IF_ERROR(Follow(connection, flags, batch, report,
                                absl::Seconds(flags.timeout_seconds) - since_start.Elapsed()));
  }
  return Triage(connection, look);
}

absl::StatusOr<v1::GateReport> Judge(Connection& connection, const GateArgs& flags,
                                     v1::RunGateRequest request) {
  const Stopwatch since_start;
  const auto time_left = [&] {
    return absl::Seconds(flags.timeout_seconds) - since_start.Elapsed();
  };
  std::set<std::string> followed;
  while (true) {
    const bool late = time_left() <= absl::ZeroDuration();
    if (late) request.set_no_runs(true);
    const auto response = Ask(connection, &Stub::RunGate, request, kTimeToJudge);
    if (absl::IsPermissionDenied(response.status()) && flags.ignored.empty()) {
      return JudgeAsReader(connection, flags, request);
    }
    request.clear_retry_runs();
    ABSL_RETURN_IF_ERROR(response.status());
    const v1::GateReport& report = response->report();
    const size_t followed_before = followed.size();
    for (const std::string& batch : response->unfinished_batch_ids()) {
      const bool own = std::ranges::find(report.batch_ids(), batch) != report.batch_ids().end();
      const bool can_wait = !connection.embedded() || !request.caller_environments().empty() ||
                            request.caller_builds();
      if (late || (own ? !flags.wait : flags.no_runs || !can_wait)) continue;
      if (!followed.insert(batch).second) continue;
      if (!own) Say(absl::StrCat("running batch ", batch, " for evidence"));
      ABSL_RETURN_IF_ERROR(Follow(connection, flags, batch, report, time_left()));
    }
    if (followed.size() == followed_before) return report;
  }
}

absl::StatusOr<Exit> Gate(const GateArgs& flags, const std::stop_token& stop) {
  ABSL_RETURN_IF_ERROR(CheckUsage(flags));
  ABSL_ASSIGN_OR_RETURN(ExpectationFiles files,
                        ExpectationFiles::Read(flags.expected, flags.update));
  ABSL_ASSIGN_OR_RETURN(const auto connection,
                        Connection::Open(flags.connection, Connection::IfMissing::kFail, stop));
  ABSL_ASSIGN_OR_RETURN(v1::RunGateRequest request, MakeRequest(*connection, flags));
  ABSL_RETURN_IF_ERROR(files.CopyTo(*request.mutable_terms()));
  ABSL_ASSIGN_OR_RETURN(v1::GateReport report, Judge(*connection, flags, request));
  if (flags.update) {
    ABSL_ASSIGN_OR_RETURN(std::vector<v1::Job> jobs, JobsOf(*connection, report));
    // They may have been edited while the gate waited.
    ABSL_ASSIGN_OR_RETURN(files, ExpectationFiles::Read(flags.expected, true));
    request.clear_retry_runs();
    ABSL_RETURN_IF_ERROR(files.Update(report, std::move(jobs)));
    ABSL_RETURN_IF_ERROR(files.CopyTo(*request.mutable_terms()));
    ABSL_ASSIGN_OR_RETURN(report, Judge(*connection, flags, request));
  }
  ABSL_RETURN_IF_ERROR(flags.report.Publish(report, flags.connection, flags.host, stop));
  if (report.outcome() == v1::GATE_OUTCOME_PASSED) return Exit::kFine;
  return report.outcome() == v1::GATE_OUTCOME_BLOCKED ? Exit::kJobFailed : Exit::kServiceFailed;
}

void AddRepeatable(CLI::App& parser, const std::string& name, std::vector<std::string>& values,
                   const std::string& type, const std::string& help) {
  parser.add_option(name, values, help)->type_name(type)->allow_extra_args(false)->check(Utf8());
}

}  // namespace

Command AddGate(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "gate", "Say whose fault each failure is, and whether the change may merge",
                "tandem gate k3v9x2m7qa --expected ci/expected.yaml\n"
                "tandem gate --commit HEAD --merge-base origin/main --wait --junit gate.xml\n"
                "tandem gate k3v9x2m7qa --ignore k3v9x2m7qa-3 --reason 'the fix is on its way'");
  const auto flags = std::make_shared<GateArgs>();
  parser.add_option("BATCH_ID", flags->batch_id, "As submit printed it")->check(Utf8());
  AddTextOption(parser, "--commit", flags->commit, "SHA",
                "Judge all of this commit's batches and imported results");
  AddTextOption(parser, "--merge-base", flags->merge_base, "SHA",
                "Where the change left the trunk. Default: as git or the history says");
  AddRepeatable(parser, "--expected", flags->expected, "FILE",
                "Expected failures and figures; repeat the flag for more");
  parser.add_flag("--update", flags->update, "Rewrite those files to agree with the results");
  AddRepeatable(parser, "--ignore", flags->ignored, "JOB_ID",
                "Let this job pass, on record; repeat the flag for more");
  AddTextOption(parser, "--reason", flags->reason, "TEXT", "Why");
  parser
      .add_option("--threshold", flags->threshold, "The least slowdown that counts. Default: 0.02")
      ->type_name("FRACTION")
      ->check(Between(0, 1));
  parser
      .add_option("--rule-out", flags->rule_out,
                  "The slowdown that a passing job must rule out. Default: the threshold + 0.03")
      ->type_name("FRACTION")
      ->check(Between(0.001, 1));
  parser.add_flag("--no-runs", flags->no_runs, "Run nothing for evidence");
  parser.add_flag("--wait", flags->wait, "Wait for unfinished jobs, which otherwise are missing");
  parser
      .add_option("--timeout", flags->timeout_seconds, "Stop waiting, and judge by what is known")
      ->type_name("SECONDS")
      ->check(Between(0, 1e9));
  flags->report.AddTo(parser);
  flags->host.AddTo(parser);
  AddConnectionFlags(parser, flags->connection);
  return {&parser, [flags](const std::stop_token& stop) { return Gate(*flags, stop); }};
}

}  // namespace tandem
