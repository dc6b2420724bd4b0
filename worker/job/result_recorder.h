#pragma once

#include <string_view>

#include "core/timing/speedup.h"
#include "worker/job/job_files.h"
#include "worker/job/job_workspace.h"

namespace tandem {

// Copies the reports of a case's first subjects, and any warnings, into the case's result.
class ResultRecorder {
 public:
  ResultRecorder(const JobFiles& files, v1::Result& result) : files_(files), result_(result) {}

  void RecordLoad(const v1::LoadReply& loaded);
  // Call this for the baseline first.
  void RecordPrepare(Side side, const v1::PrepareReply& prepared);
  // Records the candidate's recipe and stream, if it has them.
  void RecordWorkload(const v1::JobSpec& spec, const ReadySubject& candidate);
  void RecordInspection(Side side, const v1::InspectReply& inspected);
  // Call this after a side's last call, as a compiler may give up at any call.
  void RecordFallback(Side side, const v1::InspectReply& inspected);

  // Adds a warning, unless the result already has a warning of this kind.
  void Warn(std::string_view kind, std::string_view message);

  // Returns the diagnostics of the baseline's latest inspection. The result has the candidate's.
  const v1::Diagnostics& baseline_diagnostics() const { return baseline_diagnostics_; }

 private:
  void AddWarnings(const google::protobuf::RepeatedPtrField<v1::Warning>& warnings);
  void RecordModuleChanges(const v1::PrepareReply& candidate);
  void RecordDiagnostics(Side side, v1::Diagnostics diagnostics);

  const JobFiles& files_;
  v1::Result& result_;
  google::protobuf::RepeatedPtrField<v1::ModuleChange> models_own_changes_;
  v1::Diagnostics baseline_diagnostics_;
};

}  // namespace tandem
