// What triage is told, and what it answers. docs/gate.md has the rules.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tandem/v1/gate.pb.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// One attempt that gave a result.
struct GatedAttempt {
  // As if this had been its only attempt.
  v1::Job job;
  // Tells workers apart.
  std::string worker_key;
  // What is known against that worker from other commits' jobs, as a clause; empty if nothing is.
  std::string why_worker_is_bad;
};

// The runs of the same job at the merge base or before it.
struct TrunkCommit {
  std::string id;
  uint32_t commits_back = 0;
  std::vector<v1::Job> runs;
};

// These numbers are stored.
enum class RunKind { kAtMergeBase = 0, kRepeat = 1, kPaired = 2 };

// A run for evidence. One that is only wanted has nothing but a spec.
struct EvidenceRun {
  RunKind run_kind = RunKind::kAtMergeBase;
  std::string shape;
  v1::Job job;
};

// All that bears on one job.
struct JobEvidence {
  v1::Job job;
  // Oldest first.
  std::vector<GatedAttempt> attempts;
  // Of the other jobs under classification that do the same.
  std::vector<GatedAttempt> duplicates;
  // Nearest first.
  std::vector<TrunkCommit> trunk;
  // Finished or not.
  std::vector<EvidenceRun> evidence_runs;
  // The runs against the merge base that the commit's earlier batches had for the same job. They
  // are pooled with its own, so that a retry gains nothing by luck.
  std::vector<EvidenceRun> earlier_paired_runs;
  bool advisory = false;
  // It stands for an imported result, so nothing can be run for it.
  bool imported = false;
  // The change may have altered these. Only a tree would undo the first at another commit, and
  // nothing the second.
  bool files_changed = false;
  bool settings_changed = false;
};

// What holds for all jobs of a gate.
struct GateContext {
  std::string commit;
  bool is_pull_request = false;
  // Its merge base has been settled, and may be empty.
  v1::GateTerms terms;
  std::vector<v1::UnstableMark> unstable;
  // How many timings are looked at, each of which could seem slower by chance.
  int timings = 1;
};

// The findings hold if none of the wanted runs can be had.
struct Classification {
  std::vector<v1::Finding> findings;
  std::vector<EvidenceRun> wanted;
  std::vector<std::string> notes;

  bool empty() const { return findings.empty() && wanted.empty() && notes.empty(); }
};

}  // namespace tandem
