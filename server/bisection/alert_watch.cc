#include "server/bisection/alert_watch.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "base/log_field.h"
#include "base/stop_signal.h"
#include "core/history/confirmation.h"
#include "server/bisection/announcements.h"
#include "server/bisection/bisector.h"
#include "server/bisection/planning.h"
#include "server/store/automation/outbox.h"
#include "server/store/bisection/alert_follow_ups.h"
#include "server/store/history/selection.h"

namespace tandem {
namespace {

using store::StoredChange;

// A change at an earlier commit is history.
constexpr absl::Duration kNewsFor = absl::Hours(30 * 24);
constexpr absl::Duration kPauseBetweenLooks = absl::Seconds(1);
constexpr uint32_t kMaxConfirmationsAtOnce = 4;
// Once so many of an alert's slowdowns have not reproduced, smaller ones are taken for noise too.
constexpr int kEnoughRefuted = 3;

double SizeOf(const StoredChange& stored) { return SlowdownOf(stored.change).value_or(0); }

auto Saying(std::string_view confirmation) {
  return [=](const StoredChange& stored) { return stored.change.confirmation() == confirmation; };
}

// What Announce needs of the database.
struct Draft {
  v1::Alert alert;
  std::vector<store::ChangePlace> places;
};

absl::StatusOr<Draft> DraftOf(Database& database, std::span<const StoredChange> changes) {
  Draft draft;
  ABSL_ASSIGN_OR_RETURN(*draft.alert.mutable_commit(),
                        store::GetCommit(database, changes.front().commit));
  for (const StoredChange& stored : changes) {
    ABSL_ASSIGN_OR_RETURN(draft.places.emplace_back(), store::PlaceOf(database, stored));
    ABSL_ASSIGN_OR_RETURN(store::StoredSeries series,
                          store::GetSeries(database, stored.change.series().id()));
    v1::Change& change = *draft.alert.add_changes() = stored.change;
    *change.mutable_series() = std::move(series.series);
  }
  auto& all = *draft.alert.mutable_changes();
  std::stable_sort(all.pointer_begin(), all.pointer_end(),
                   [](const v1::Change* a, const v1::Change* b) {
                     return std::tuple(a->confirmation() == kConfirmed, std::abs(a->percent())) >
                            std::tuple(b->confirmation() == kConfirmed, std::abs(b->percent()));
                   });
  SummarizeFollowUps(draft.alert);
  return draft;
}

}  // namespace

AlertWatch::AlertWatch(DatabaseAccess& database, Bisector& bisector, WakeEvent& news,
                       uint32_t most_searches)
    : database_(database),
      bisector_(bisector),
      news_(news),
      most_searches_(most_searches),
      thread_([this](const std::stop_token& stop) { KeepWatching(stop); }) {}

void AlertWatch::KeepWatching(const std::stop_token& stop) {
  do {
    const absl::Status status = Look(stop);
    LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 60) << "cannot attend to alerts: " << status.message();
    if (!status.ok()) news_.Notify();
  } while (SleepUnlessStopped(stop, kPauseBetweenLooks) &&
           news_.Wait(stop, absl::InfiniteDuration()));
}

absl::Status AlertWatch::Look(const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<StoredChange> changes,
                        ReadFrom(
                            database_,
                            [](Database& database) {
                              return store::UnannouncedChanges(database, absl::Now() - kNewsFor);
                            }));
  absl::Status status;
  for (auto first = changes.begin(); first != changes.end() && !stop.stop_requested();) {
    const auto end = std::find_if(first, changes.end(), [&](const StoredChange& stored) {
      return stored.commit != first->commit;
    });
    status.Update(Settle({first, end}));
    first = end;
  }
  if (most_searches_ > 0) status.Update(StartSearches());
  return status;
}

absl::Status AlertWatch::Settle(Changes changes) {
  ABSL_ASSIGN_OR_RETURN(const store::Confirmations earlier,
                        ReadFrom(
                            database_,
                            [&](Database& database) {
                              return store::ConfirmationsAt(database, changes.front().commit);
                            }));
  if (earlier.running > 0 || std::ranges::any_of(changes, Saying(kConfirming))) {
    return absl::OkStatus();
  }
  // One that was upheld, or could not be run, speaks for the rest.
  const bool in_doubt =
      earlier.refuted == earlier.count && std::ranges::none_of(changes, Saying(kConfirmed));
  std::vector<StoredChange> news;
  std::vector<StoredChange> doubted;
  for (const StoredChange& stored : changes) {
    if (stored.change.confirmation() == kNotReproduced) continue;
    if (in_doubt && PairedRunCanConfirm(stored.change)) {
      if (earlier.refuted >= kEnoughRefuted && SizeOf(stored) <= earlier.largest_slowdown) continue;
      doubted.push_back(stored);
    }
    news.push_back(stored);
  }
  std::ranges::stable_sort(doubted, std::greater(), SizeOf);
  ABSL_ASSIGN_OR_RETURN(const bool waits, ConfirmLargest(doubted));
  return waits || news.empty() ? absl::OkStatus() : Announce(news);
}

absl::StatusOr<bool> AlertWatch::ConfirmLargest(Changes slowdowns) {
  for (const StoredChange& slowdown : slowdowns) {
    absl::StatusOr<PlannedSearch> planned = ReadFrom(
        database_, [&](Database& database) { return PlanConfirmation(database, slowdown); });
    if (absl::IsFailedPrecondition(planned.status())) continue;
    ABSL_RETURN_IF_ERROR(planned.status());
    ABSL_ASSIGN_OR_RETURN(const bool room,
                          HasRoomFor(store::kAlertConfirmation, kMaxConfirmationsAtOnce));
    if (room) {
      ABSL_RETURN_IF_ERROR(bisector_.Begin(*std::move(planned), "", kCoordinatorActor).status());
    }
    return true;
  }
  return false;
}

absl::Status AlertWatch::Announce(Changes changes) {
  ABSL_ASSIGN_OR_RETURN(
      const Draft draft,
      ReadFrom(database_, [&](Database& database) { return DraftOf(database, changes); }));
  return database_.Write([&](Database& database) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const bool told, store::WasAnnounced(database, changes.front().commit));
    for (size_t i = 0; i < changes.size(); ++i) {
      ABSL_RETURN_IF_ERROR(
          store::RecordAnnounced(database, changes[i].change.series().id(), draft.places[i]));
    }
    if (told) return absl::OkStatus();
    LOG(INFO) << "new alert" << Field("project", changes.front().project)
              << Field("commit", draft.alert.commit().id()) << Field("changes", changes.size());
    return store::Announce(database, AnnouncementOf(changes.front().project, draft.alert));
  });
}

absl::Status AlertWatch::StartSearches() {
  ABSL_ASSIGN_OR_RETURN(std::vector<StoredChange> confirmed,
                        ReadFrom(
                            database_,
                            [](Database& database) {
                              return store::ConfirmedChangesWithoutSearch(database,
                                                                          absl::Now() - kNewsFor);
                            }));
  std::ranges::stable_sort(confirmed, std::greater(), SizeOf);
  std::set<store::CommitKey> alerts;
  std::set<int64_t> series;
  for (const StoredChange& slowdown : confirmed) {
    // Two metrics of a series may place one change at two commits.
    if (!series.insert(slowdown.change.series().id()).second) continue;
    if (!alerts.insert(slowdown.commit).second) continue;
    ABSL_ASSIGN_OR_RETURN(const bool room, HasRoomFor(store::kAutomatic, most_searches_));
    if (!room) break;
    absl::StatusOr<PlannedSearch> planned = ReadFrom(
        database_, [&](Database& database) { return PlanAutomaticSearch(database, slowdown); });
    if (absl::IsFailedPrecondition(planned.status())) {
      LOG_EVERY_N_SEC(WARNING, 3600) << "cannot bisect an alert: " << planned.status().message();
      continue;
    }
    ABSL_RETURN_IF_ERROR(planned.status());
    ABSL_RETURN_IF_ERROR(bisector_.Begin(*std::move(planned), "", kCoordinatorActor).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> AlertWatch::HasRoomFor(std::string_view origin, uint32_t most) {
  ABSL_ASSIGN_OR_RETURN(const auto running, ReadFrom(database_, store::RunningSearches));
  return std::cmp_less(std::ranges::count(running, origin, &store::RunningSearch::origin), most);
}

}  // namespace tandem
