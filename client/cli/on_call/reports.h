// Incidents and verdicts, for people and for scripts.

#pragma once

#include <string>
#include <vector>

#include "client/cli/output/json.h"
#include "tandem/v1/job.pb.h"
#include "tandem/v1/on_call.pb.h"

namespace tandem {

Json IncidentJson(const v1::Incident& incident);
Json TalliesJson(const google::protobuf::RepeatedPtrField<v1::WorkerTally>& tallies);

// What a report on some jobs must tell beyond their latest results.
struct JobNotices {
  // Open ones.
  std::vector<v1::Incident> incidents;
  // Of the jobs that were queued again.
  std::vector<v1::JobVerdict> verdicts;

  // The incidents, then the report, then the verdicts.
  std::string Around(const std::string& report, const std::vector<v1::Job>& jobs) const;
  // To a document that has "jobs".
  void AddTo(Json& document) const;
  // To one job's object.
  void AddToJob(Json& job) const;
};

}  // namespace tandem
