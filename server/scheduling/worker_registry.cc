#include "server/scheduling/worker_registry.h"

#include <algorithm>

namespace tandem {

bool WorkerRegistry::RecordHeartbeat(const v1::Worker& worker, bool refresh, absl::Duration now) {
  const auto [entry, is_new] = workers_.try_emplace(worker.id());
  ConnectedWorker& connected = entry->second;
  if (is_new || refresh) {
    connected.worker = worker;
    connected.hold_key = WorkerKey(worker);
  }
  connected.last_heartbeat = now;
  return is_new;
}

void WorkerRegistry::DisconnectSilent(absl::Duration now) {
  std::erase_if(workers_, [&](const auto& entry) {
    return now - entry.second.last_heartbeat > heartbeat_timeout_;
  });
}

const v1::Worker* WorkerRegistry::Find(const std::string& worker_id) const {
  const auto found = workers_.find(worker_id);
  return found == workers_.end() ? nullptr : &found->second.worker;
}

std::vector<const v1::Worker*> WorkerRegistry::Active() const {
  std::vector<const v1::Worker*> active;
  active.reserve(workers_.size());
  for (const auto& [id, connected] : workers_) {
    if (!holds_.contains(connected.hold_key) && connected.worker.sickness().empty()) {
      active.push_back(&connected.worker);
    }
  }
  return active;
}

std::vector<const v1::Worker*> WorkerRegistry::OnHold() const {
  std::vector<const v1::Worker*> held;
  held.reserve(holds_.size());
  for (const auto& [key, hold] : holds_) held.push_back(&hold.worker());
  return held;
}

v1::WorkerState WorkerRegistry::StateOf(const v1::Worker& worker) const {
  const auto hold = holds_.find(WorkerKey(worker));
  return hold == holds_.end() ? v1::WORKER_STATE_ACTIVE : hold->second.state();
}

std::vector<v1::WorkerStatus> WorkerRegistry::Statuses() const {
  std::vector<v1::WorkerStatus> statuses;
  Holds absent = holds_;
  for (const auto& [id, connected] : workers_) {
    v1::WorkerStatus& status = statuses.emplace_back();
    status.set_state(v1::WORKER_STATE_ACTIVE);
    if (holds_.contains(connected.hold_key)) status = holds_.at(connected.hold_key);
    absent.erase(connected.hold_key);
    *status.mutable_worker() = connected.worker;
  }
  for (auto& [key, status] : absent) statuses.emplace_back(std::move(status)).set_offline(true);
  std::ranges::stable_sort(statuses, {}, [](const v1::WorkerStatus& status) -> std::string_view {
    return status.worker().name();
  });
  return statuses;
}

void WorkerRegistry::RecordRun(const std::string& worker_id, const Needs& needs) {
  workers_.at(worker_id).environments_used.insert(
      {needs.candidate_environment, needs.baseline_environment});
}

bool WorkerRegistry::HasRun(const std::string& worker_id, const Needs& needs) const {
  const auto found = workers_.find(worker_id);
  return found != workers_.end() &&
         found->second.environments_used.contains(needs.candidate_environment) &&
         found->second.environments_used.contains(needs.baseline_environment);
}

}  // namespace tandem
