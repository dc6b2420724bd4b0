// The inputs and the output of the gate's rules, which docs/gate.md describes.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tandem/v1/gate.pb.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// An attempt that gave a result, at the commit that is being gated.
struct GatedAttempt {
  // The job, with this attempt's spec, worker and result.
  v1::Job job;
  std::string worker_key;
  // A clause such as "is quarantined", or empty if the worker is not known to be bad.
  std::string why_worker_is_bad;
};

// A job's runs at one commit, which is the merge base or an ancestor of it.
struct TrunkCommit {
  std::string id;
  uint32_t commits_back = 0;
  std::vector<v1::Job> runs;
};

// The kinds of evidence run. The database stores these numbers.
enum class RunKind { kAtMergeBase = 0, kRepeat = 1, kPaired = 2 };

// A run that the gate queues to decide a finding. Until the run is queued, `job` has only a spec.
struct EvidenceRun {
  RunKind run_kind = RunKind::kAtMergeBase;
  std::string shape;
  v1::Job job;
};

// Everything that the gate knows about one job.
struct JobEvidence {
  v1::Job job;
  // Oldest first.
  std::vector<GatedAttempt> attempts;
  // The attempts of the other gated jobs that are the same job.
  std::vector<GatedAttempt> duplicates;
  // Starts at the commit nearest to the merge base.
  std::vector<TrunkCommit> trunk;
  // Includes the runs that have not finished.
  std::vector<EvidenceRun> evidence_runs;
  // This job's paired runs from the commit's earlier batches. They are pooled with the new paired
  // runs, so that submitting a batch again cannot pass the gate by luck.
  std::vector<EvidenceRun> earlier_paired_runs;
  bool advisory = false;
  // The job is an imported result, so the gate cannot queue runs of it.
  bool imported = false;
  // The change may have edited the batch's files or its settings. A run at another commit can use
  // that commit's files if it has a tree, but always has the change's settings.
  bool files_changed = false;
  bool settings_changed = false;
};

// The inputs that all jobs of a gate share.
struct GateContext {
  std::string commit;
  bool is_pull_request = false;
  // The merge base in these terms is resolved, and is empty if it is not known.
  v1::GateTerms terms;
  std::vector<v1::UnstableMark> unstable;
  // The number of timings that the gate checks. Each could seem slower by chance.
  int timings = 1;
};

// A job's findings as they stand, and the evidence runs that could still change them.
struct Classification {
  std::vector<v1::Finding> findings;
  std::vector<EvidenceRun> wanted;
  std::vector<std::string> notes;

  bool empty() const { return findings.empty() && wanted.empty() && notes.empty(); }
};

}  // namespace tandem
