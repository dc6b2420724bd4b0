#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/files.h"
#include "core/accuracy.h"
#include "tandem/v1/worker.pb.h"
#include "worker/environments.h"
#include "worker/subject.h"
#include "worker/supervisor.h"

namespace tandem {

enum class Role {
  kBaseline,
  kCandidate,
  // Eager, in float64 ...
  kReference,
  // ... or in float32, for a model or device that has no float64.
  kNarrowReference,
};

// The outputs of one call, and the file that holds them.
struct CallOutputs {
  Outputs outputs;
  fs::path file;
};

// A subject that has loaded the model, applied its backend and made its first call.
struct ReadySubject {
  std::unique_ptr<Subject> process;
  v1::LoadReply loaded;
  v1::PrepareReply prepared;
  CallOutputs first_call;
};

// Starts a job's subjects in a folder of their own, puts requests to them, and accounts for their
// time.
class JobWorkspace {
 public:
  JobWorkspace(const v1::Lease& lease, std::string device_kind, Environments& environments,
               Supervisor& supervisor, const fs::path& folder, v1::TimeSpent& time_spent);

  absl::Status WriteUserFiles();

  // `announce` puts each step in the job's activity and log.
  absl::StatusOr<ReadySubject> Start(Role role, bool announce);

  absl::StatusOr<CallOutputs> Check(Subject& subject, bool vary_inputs);
  absl::StatusOr<v1::TimeReply> Time(Subject& subject, std::string_view phase, uint32_t calls);
  // Times both at once, in alternating slices that begin with the first.
  absl::StatusOr<std::array<v1::TimeReply, 2>> TimeInSlices(std::array<Subject*, 2> subjects,
                                                            uint32_t calls);
  absl::StatusOr<v1::InspectReply> Inspect(Subject& subject, const v1::InspectRequest& inspect);

  absl::StatusOr<std::shared_ptr<ForkServer>> ServerOf(Role role);

  // A digest of what a reference's outputs depend on, besides the weights and inputs.
  absl::StatusOr<std::string> ReferenceKey();

  void Announce(std::string_view activity);

 private:
  const v1::SideSpec& SideOf(Role role) const;
  // With the path of a user's file replaced by that of our copy.
  std::string Localize(const std::string& model_or_backend) const;
  v1::LoadRequest LoadRequestFor(Role role, const std::string& model) const;
  fs::path NewPath(std::string_view stem);
  // A request whose time counts as running the model.
  absl::StatusOr<v1::SubjectReply> Run(Subject& subject, std::string_view phase,
                                       const v1::SubjectRequest& request);

  const v1::Lease& lease_;
  std::string device_kind_;
  Environments& environments_;
  Supervisor& supervisor_;
  ScopedFolder folder_;
  v1::TimeSpent& time_spent_;
  std::shared_ptr<ForkServer> own_server_;
  int paths_made_ = 0;
};

}  // namespace tandem
