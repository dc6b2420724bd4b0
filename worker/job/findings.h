#pragma once

#include <string_view>

#include "core/timing/speedup.h"
#include "worker/job/job_files.h"
#include "worker/job/job_workspace.h"

namespace tandem {

// The kind of warning for two commits whose outputs cannot be compared.
inline constexpr std::string_view kModelChanged = "model_changed";

// Puts what a case's first subjects say of themselves into its result.
class Findings {
 public:
  Findings(const JobFiles& files, v1::Result& result) : files_(files), result_(result) {}

  void NoteLoaded(const v1::LoadReply& loaded);
  // The baseline first.
  void NotePrepared(Side side, const v1::PrepareReply& prepared);
  void NoteInspected(Side side, const v1::InspectReply& inspected);
  // Once a side has made all of its calls, as a compiler may give up at any of them.
  void NoteFallback(Side side, const v1::InspectReply& inspected);

  // Once for each kind.
  void Warn(std::string_view kind, std::string_view message);

 private:
  void AddWarnings(const google::protobuf::RepeatedPtrField<v1::Warning>& warnings);
  void NoteModuleChanges(const v1::PrepareReply& candidate);
  void NoteDiagnostics(v1::Diagnostics diagnostics);

  const JobFiles& files_;
  v1::Result& result_;
  google::protobuf::RepeatedPtrField<v1::ModuleChange> models_own_changes_;
};

}  // namespace tandem
