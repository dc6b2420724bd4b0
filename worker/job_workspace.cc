#include "worker/job_workspace.h"

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "core/file_reference.h"
#include "worker/output_files.h"

namespace tandem {
namespace {

std::string_view SideName(Role role) {
  if (role == Role::kBaseline) return "baseline";
  return role == Role::kCandidate ? "candidate" : "reference";
}

}  // namespace

JobWorkspace::JobWorkspace(const v1::Lease& lease, std::string device_kind,
                           Environments& environments, Supervisor& supervisor,
                           const fs::path& folder, v1::TimeSpent& time_spent)
    : lease_(lease),
      device_kind_(std::move(device_kind)),
      environments_(environments),
      supervisor_(supervisor),
      folder_(folder),
      time_spent_(time_spent) {}

absl::Status JobWorkspace::WriteUserFiles() {
  for (const v1::File& file : lease_.files()) {
    if (!StaysInsideFolder(file.path())) {
      return absl::InvalidArgumentError(absl::StrCat(file.path(), " is outside the job's folder"));
    }
    ABSL_RETURN_IF_ERROR(WriteFile(folder_.path() / "files" / file.path(), file.content()));
  }
  return absl::OkStatus();
}

absl::StatusOr<ReadySubject> JobWorkspace::Start(Role role, bool announce) {
  const std::string_view side = SideName(role);
  v1::Backend backend;
  backend.set_backend("eager");
  if (role == Role::kBaseline || role == Role::kCandidate) backend = SideOf(role).backend();
  backend.set_backend(Localize(backend.backend()));

  if (announce) Announce(absl::StrCat(side, " load"));
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<ForkServer> server, ServerOf(role));
  v1::SpawnRequest spawn;
  spawn.set_model(Localize(lease_.spec().model()));
  spawn.set_backend(backend.backend());
  spawn.set_scratch_dir(NewPath(side));
  spawn.set_compiler_cache_dir(folder_.path() / absl::StrCat(side, "-cache"));
  spawn.set_toolchain_cache_dir(environments_.ToolchainCache(*server));
  spawn.set_stacks_file(NewPath("stacks"));
  spawn.set_layout_seed(absl::Uniform<uint32_t>(absl::BitGen(), 1, UINT32_MAX));
  for (const std::string& folder :
       {spawn.scratch_dir(), spawn.compiler_cache_dir(), spawn.toolchain_cache_dir()}) {
    ABSL_RETURN_IF_ERROR(MakeFolders(folder));
  }
  ReadySubject ready;
  ABSL_ASSIGN_OR_RETURN(ready.process, Subject::Start(supervisor_, std::move(server), side, spawn));

  v1::SubjectRequest request;
  *request.mutable_load() = LoadRequestFor(role, spawn.model());
  ABSL_ASSIGN_OR_RETURN(v1::SubjectReply reply, ready.process->Call("load", request));
  time_spent_.set_building(time_spent_.building() + reply.busy_seconds());
  ready.loaded = reply.load();

  if (announce) Announce(absl::StrCat(side, " compile"));
  ready.first_call.file = NewPath("outputs");
  *request.mutable_prepare()->mutable_backend() = backend;
  request.mutable_prepare()->set_outputs_file(ready.first_call.file);
  ABSL_ASSIGN_OR_RETURN(reply, ready.process->Call("compile", request));
  time_spent_.set_compiling(time_spent_.compiling() + reply.busy_seconds());
  ready.prepared = reply.prepare();
  ABSL_ASSIGN_OR_RETURN(ready.first_call.outputs,
                        OpenOutputs(ready.first_call.file, ready.prepared.outputs()));
  return ready;
}

absl::StatusOr<CallOutputs> JobWorkspace::Check(Subject& subject, bool vary_inputs) {
  CallOutputs call;
  call.file = NewPath("outputs");
  v1::SubjectRequest request;
  request.mutable_check()->set_outputs_file(call.file);
  request.mutable_check()->set_vary_inputs(vary_inputs);
  ABSL_ASSIGN_OR_RETURN(const v1::SubjectReply reply, Run(subject, "check", request));
  ABSL_ASSIGN_OR_RETURN(call.outputs, OpenOutputs(call.file, reply.check().outputs()));
  return call;
}

absl::StatusOr<v1::TimeReply> JobWorkspace::Time(Subject& subject, std::string_view phase,
                                                 uint32_t calls) {
  v1::SubjectRequest request;
  request.mutable_time()->set_calls(calls);
  ABSL_ASSIGN_OR_RETURN(const v1::SubjectReply reply, Run(subject, phase, request));
  return reply.time();
}

absl::StatusOr<std::array<v1::TimeReply, 2>> JobWorkspace::TimeInSlices(
    std::array<Subject*, 2> subjects, uint32_t calls) {
  // Shorter slices share more of the host's noise, and cost more to switch between.
  constexpr absl::Duration kSlice = absl::Milliseconds(2);
  v1::SubjectRequest request;
  request.mutable_time()->set_calls(calls);
  for (Subject* subject : subjects) {
    ABSL_RETURN_IF_ERROR(subject->Send("timing", request));
  }
  // The slower is interrupted to its end, so that switching costs both the same share of their
  // time.
  std::array<std::optional<v1::SubjectReply>, 2> replies;
  for (size_t turn = 0; !replies[0] || !replies[1]; turn = 1 - turn) {
    if (replies[turn]) continue;
    ABSL_ASSIGN_OR_RETURN(replies[turn], subjects[turn]->RunFor(kSlice));
  }
  std::array<v1::TimeReply, 2> times;
  for (size_t i = 0; i < times.size(); ++i) {
    times[i] = replies[i]->time();
    const absl::Duration start = absl::Seconds(times[i].start_seconds());
    times[i].set_seconds(absl::ToDoubleSeconds(
        subjects[i]->TimeRunning(start, start + absl::Seconds(times[i].seconds()))));
    time_spent_.set_running(time_spent_.running() + absl::ToDoubleSeconds(subjects[i]->TimeRunning(
                                                        start, absl::InfiniteDuration())));
  }
  return times;
}

absl::StatusOr<v1::InspectReply> JobWorkspace::Inspect(Subject& subject,
                                                       const v1::InspectRequest& inspect) {
  v1::SubjectRequest request;
  *request.mutable_inspect() = inspect;
  ABSL_ASSIGN_OR_RETURN(const v1::SubjectReply reply, Run(subject, "check", request));
  return reply.inspect();
}

absl::StatusOr<v1::SubjectReply> JobWorkspace::Run(Subject& subject, std::string_view phase,
                                                   const v1::SubjectRequest& request) {
  ABSL_ASSIGN_OR_RETURN(v1::SubjectReply reply, subject.Call(phase, request));
  time_spent_.set_running(time_spent_.running() + reply.busy_seconds());
  return reply;
}

absl::StatusOr<std::shared_ptr<ForkServer>> JobWorkspace::ServerOf(Role role) {
  const Stopwatch starting;
  const absl::Cleanup excuse = [&] { supervisor_.Excuse(starting.Elapsed()); };
  const v1::SideSpec& side = SideOf(role);
  const bool tuning = lease_.spec().tuning();
  if (!side.own_server())
    return environments_.Server(side.environment(), tuning, supervisor_.stop());
  if (own_server_ == nullptr) {
    ABSL_ASSIGN_OR_RETURN(
        own_server_, environments_.StartServer(side.environment(), tuning, supervisor_.stop()));
  }
  return own_server_;
}

absl::StatusOr<std::string> JobWorkspace::ReferenceKey() {
  ABSL_ASSIGN_OR_RETURN(const auto server, ServerOf(Role::kReference));
  const v1::JobSpec& spec = lease_.spec();
  std::vector<std::string> parts = {environments_.CacheKey(*server), device_kind_, spec.model(),
                                    spec.dtype(), spec.mode()};
  if (FileReference::Parse(spec.model())) {
    for (const v1::File& file : lease_.files()) parts.push_back(file.content());
  }
  return Digest(parts);
}

void JobWorkspace::Announce(std::string_view activity) {
  supervisor_.feed().SetActivity(activity);
  supervisor_.feed().Note(activity);
}

const v1::SideSpec& JobWorkspace::SideOf(Role role) const {
  return role == Role::kCandidate ? lease_.spec().candidate() : lease_.spec().baseline();
}

std::string JobWorkspace::Localize(const std::string& model_or_backend) const {
  const std::optional<FileReference> reference = FileReference::Parse(model_or_backend);
  for (const v1::File& file : lease_.files()) {
    if (reference && reference->path == file.name()) {
      return FileReference{folder_.path() / "files" / file.path(), reference->function}.ToString();
    }
  }
  return model_or_backend;
}

v1::LoadRequest JobWorkspace::LoadRequestFor(Role role, const std::string& model) const {
  const v1::JobSpec& spec = lease_.spec();
  v1::LoadRequest load;
  load.set_model(model);
  if (spec.has_batch_size()) load.set_batch_size(spec.batch_size());
  load.set_device_kind(device_kind_);
  load.set_dtype(role == Role::kNarrowReference ? "float32" : spec.dtype());
  load.set_widen(role == Role::kReference);
  load.set_mode(spec.mode());
  load.set_threads(spec.threads());
  load.set_fixture_file(folder_.path() / "fixture");
  return load;
}

fs::path JobWorkspace::NewPath(std::string_view stem) {
  return folder_.path() / absl::StrCat(stem, "-", ++paths_made_);
}

}  // namespace tandem
