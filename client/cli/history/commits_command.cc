#include <algorithm>
#include <memory>
#include <span>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/sources/git.h"
#include "core/text/text.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

constexpr size_t kCommitsInRequest = 1000;

struct CommitsArgs {
  std::string repository = ".";
  std::string trunk;
  ConnectionFlags connection;
};

absl::StatusOr<Exit> Sync(const CommitsArgs& flags, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const Repository repository, ReadRepository(flags.repository, flags.trunk));
  ABSL_ASSIGN_OR_RETURN(const auto connection,
                        Connection::Open(flags.connection, stop, IfMissing::kCreate));
  v1::SyncCommitsRequest request;
  request.set_project(flags.connection.project);
  request.set_trunk(repository.trunk);
  size_t added = 0;
  size_t updated = 0;
  for (std::span<const v1::Commit> left = repository.commits; !left.empty();) {
    const auto piece = left.first(std::min(left.size(), kCommitsInRequest));
    request.mutable_commits()->Assign(piece.begin(), piece.end());
    ABSL_ASSIGN_OR_RETURN(
        const auto synced,
        CallCoordinator(*connection, &v1::HistoryService::Stub::SyncCommits, request));
    added += synced.added();
    updated += synced.updated();
    left = left.subspan(piece.size());
  }
  const size_t total = repository.commits.size();
  Print(flags.connection.json ? Dump({{"trunk", repository.trunk},
                                      {"commits", total},
                                      {"added", added},
                                      {"updated", updated}})
                              : absl::StrCat(Counted(total, "commit"), " with the trunk ",
                                             Printable(repository.trunk), ": ", added, " added, ",
                                             updated, " updated\n"));
  return Exit::kSuccess;
}

}  // namespace

Command AddCommits(CLI::App& app) {
  const char* example = "tandem commits sync --repo ~/pytorch";
  CLI::App& group =
      AddParser(app, "commits", "Tell the history about a repository's commits", example);
  group.require_subcommand(1);
  CLI::App& parser =
      AddParser(group, "sync", "Store the commits' order, subjects and branches from git", example);
  const auto flags = std::make_shared<CommitsArgs>();
  AddOption(parser, "--repo", flags->repository, "DIR",
            "The git repository. Default: the current checkout");
  AddTextOption(parser, "--trunk", flags->trunk, "BRANCH",
                "The main branch. Default: the origin's default branch, or else main, master or "
                "the current branch");
  AddConnectionFlags(parser, flags->connection);
  return {&group, [flags](const std::stop_token& stop) { return Sync(*flags, stop); }};
}

}  // namespace tandem
