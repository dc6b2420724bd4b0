#include "worker/builds/provisioner.h"

#include "absl/cleanup/cleanup.h"
#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/ids.h"
#include "base/log_field.h"
#include "core/batch/vocabulary.h"
#include "core/scheduling/builds.h"
#include "core/text/text.h"
#include "worker/job/job_error.h"

namespace tandem {
namespace {

absl::StatusOr<Build> ProvideOne(const Provisioner& provisioner, const v1::Lease& lease,
                                 const std::string& commit, CoreReservation& reservation,
                                 AttemptFeed& feed, const std::stop_token& stop) {
  if (!IsBuildable(commit)) {
    return BuildError(lease.spec(), commit,
                      absl::StrCat("the commit '", Printable(commit),
                                   "' cannot be built: its id must be ", kBuildableRule));
  }
  const auto announce = [&](const std::string& activity) {
    feed.SetActivity(activity);
    feed.Note(activity);
  };
  bool ran = false;
  const absl::Cleanup end_reservation = [&] { reservation.End(); };
  // A job's owner retries with a new job and not with a rerun, so the owner is the requester.
  const std::string& owner = lease.spec().owner();
  BuildCache::Request request{.key = Digest({provisioner.command.Identity(), commit}),
                              .requester = owner.empty() ? lease.job_id() : owner,
                              .required_file = kBuildInterpreter};
  request.on_wait = [&] { announce("waiting for another worker to build " + commit); };
  request.await_cores = [&] {
    return reservation.BeginBuilding([&] { announce("waiting for free cores to build " + commit); },
                                     stop);
  };
  request.make = [&](const std::filesystem::path& folder) {
    announce("building " + commit);
    ran = true;
    const Stopwatch building;
    absl::Status made = provisioner.command.Run(commit, folder, provisioner.options, feed, stop);
    LOG(INFO) << (made.ok() ? "built a commit" : "did not build a commit")
              << Field("commit", commit) << Field("seconds", building.Seconds());
    return made;
  };
  absl::StatusOr<Build> build = BuildCache(provisioner.cache).Get(request, stop);
  if (build.ok()) {
    feed.Note(absl::StrCat("the build of ", commit, " is in ", build->folder.string()));
    return build;
  }
  const v1::Error error = ErrorOf(build.status());
  if (error.kind() != v1::ERROR_KIND_BUILD) return build;
  if (!ran) {
    feed.Note(
        "this build has just failed for another job; rerun this job to build it again. Its output "
        "was:");
    feed.Log(error.log_tail());
  }
  return BuildError(lease.spec(), commit, error.message(), error.log_tail());
}

}  // namespace

absl::StatusOr<Builds> Provisioner::Provide(const v1::Lease& lease, CoreReservation& reservation,
                                            AttemptFeed& feed, const std::stop_token& stop) const {
  Builds builds;
  for (const v1::SideSpec* side : {&lease.spec().baseline(), &lease.spec().candidate()}) {
    const std::string commit = BuiltCommit(lease.spec(), *side);
    if (commit.empty() || builds.contains(commit)) continue;
    ABSL_ASSIGN_OR_RETURN(builds[commit],
                          ProvideOne(*this, lease, commit, reservation, feed, stop));
  }
  return builds;
}

absl::Status BuildError(const v1::JobSpec& spec, const std::string& commit,
                        std::string_view message, std::string_view log) {
  v1::Error error = ResultOfError(v1::ERROR_KIND_BUILD, message).error();
  error.set_side(commit == spec.candidate().commit() ? "candidate" : "baseline");
  error.set_phase("build");
  error.set_log_tail(ToValidUtf8(LastLines(log, 40, 4096)));
  return JobError(error);
}

}  // namespace tandem
