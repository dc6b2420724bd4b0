// The methods of History that correct stored data: syncing commits and invalidating results.

#include <algorithm>
#include <span>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "core/text/text.h"
#include "google/protobuf/util/time_util.h"
#include "server/history/history.h"
#include "server/store/admin/audit.h"
#include "server/store/history/commits.h"
#include "server/store/history/invalidations.h"
#include "server/store/history/selection.h"

namespace tandem {
namespace {

constexpr int kMaxCommitsInSync = 1000;
constexpr absl::Duration kMaxCorrectionWrite = absl::Milliseconds(12);
constexpr size_t kResultsInWrite = 5000;

absl::Status CheckCorrection(const v1::SyncCommitsRequest& request) {
  if (request.trunk().empty()) return absl::InvalidArgumentError("trunk: is empty");
  if (request.commits_size() > kMaxCommitsInSync) {
    return absl::InvalidArgumentError(
        absl::StrCat("commits: at most ", kMaxCommitsInSync, " at a time"));
  }
  for (const v1::Commit& commit : request.commits()) {
    if (commit.id().empty() || !google::protobuf::util::TimeUtil::IsTimestampValid(commit.time())) {
      return absl::InvalidArgumentError(absl::StrCat(
          "commit '", Printable(commit.id()), "': needs an id, and a time in the years 1 to 9999"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCorrection(const v1::InvalidateRequest& request) {
  if (request.scope().ByteSizeLong() == 0) {
    return absl::InvalidArgumentError(
        "to choose the results, name a worker, a model, a batch, a commit or a time");
  }
  if (absl::StripAsciiWhitespace(request.reason()).empty() && !request.dry_run()) {
    return absl::InvalidArgumentError(
        "give a reason, so that others can see why the results are left out");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Invalidation> StoreInvalidation(DatabaseAccess& access,
                                                   const v1::InvalidateRequest& request,
                                                   const v1::Invalidation& draft,
                                                   const store::ResultsInScope& found) {
  const std::string project = store::ProjectOrDefault(request.project());
  ABSL_ASSIGN_OR_RETURN(const int64_t id, WriteTo(
                                              access,
                                              [&](Database& database) {
                                                return store::BeginInvalidation(
                                                    database, project, request.request_id(), draft,
                                                    found.series);
                                              }));
  for (std::span<const int64_t> left = found.results; !left.empty();) {
    const auto piece = left.first(std::min(left.size(), kResultsInWrite));
    ABSL_RETURN_IF_ERROR(access.Write(
        [&](Database& database) { return store::AddInvalidResults(database, id, piece); }));
    left = left.subspan(piece.size());
  }
  return WriteTo(access, [&](Database& database) -> absl::StatusOr<v1::Invalidation> {
    // A retry of the same request may have finished first.
    ABSL_ASSIGN_OR_RETURN(auto earlier, store::FindInvalidation(database, project, request.request_id()));
    if (earlier) return *std::move(earlier);
    ABSL_RETURN_IF_ERROR(
        store::Audit(database, draft.actor(), "invalidate", absl::StrCat(id),
                     absl::StrCat(Counted(draft.results(), "result"), ": ", draft.reason())));
    return store::SetInvalidationActive(database, project, id, true);
  });
}

}  // namespace

absl::StatusOr<v1::SyncCommitsResponse> History::SyncCommits(const v1::SyncCommitsRequest& request,
                                                             const std::string& actor) {
  ABSL_RETURN_IF_ERROR(CheckCorrection(request));
  const std::string project = store::ProjectOrDefault(request.project());
  v1::SyncCommitsResponse response;
  for (int next = 0; next < request.commits_size();) {
    ABSL_RETURN_IF_ERROR(database_.Write([&](Database& database) -> absl::Status {
      for (const Stopwatch held;
           next < request.commits_size() && held.Elapsed() < kMaxCorrectionWrite;) {
        ABSL_ASSIGN_OR_RETURN(
            const store::Synced synced,
            store::SyncCommit(database, project, request.trunk(), request.commits(next++)));
        if (synced == store::Synced::kAdded) response.set_added(response.added() + 1);
        if (synced == store::Synced::kUpdated) response.set_updated(response.updated() + 1);
      }
      if (next < request.commits_size() || response.added() + response.updated() == 0) {
        return absl::OkStatus();
      }
      return store::Audit(
          database, actor, "sync-commits", project,
          absl::StrCat(response.added(), " added, ", response.updated(), " updated"));
    }));
  }
  return response;
}

absl::StatusOr<v1::InvalidateResponse> History::Invalidate(const v1::InvalidateRequest& request,
                                                           const std::string& actor) {
  ABSL_RETURN_IF_ERROR(CheckCorrection(request));
  ABSL_ASSIGN_OR_RETURN(store::ResultsInScope found,
                        ReadFrom(database_, store::FindResultsInScope,
                                 store::ProjectOrDefault(request.project()), request.scope()));
  std::ranges::sort(found.results);
  v1::InvalidateResponse response;
  v1::Invalidation& invalidation = *response.mutable_invalidation();
  *invalidation.mutable_scope() = request.scope();
  invalidation.set_reason(request.reason());
  invalidation.set_actor(actor);
  invalidation.set_time(absl::ToUnixMicros(absl::Now()));
  invalidation.set_results(found.results.size());
  if (request.dry_run()) return response;
  if (found.results.empty()) return absl::NotFoundError("no stored result matches");
  ABSL_ASSIGN_OR_RETURN(invalidation, StoreInvalidation(database_, request, invalidation, found));
  return response;
}

absl::StatusOr<v1::UndoInvalidationResponse> History::UndoInvalidation(
    const v1::UndoInvalidationRequest& request, const std::string& actor) {
  v1::UndoInvalidationResponse response;
  ABSL_RETURN_IF_ERROR(database_.Write([&](Database& database) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(
        *response.mutable_invalidation(),
        store::SetInvalidationActive(database, store::ProjectOrDefault(request.project()),
                                     request.id(), false));
    return store::Audit(database, actor, "undo-invalidation", absl::StrCat(request.id()));
  }));
  return response;
}

}  // namespace tandem
