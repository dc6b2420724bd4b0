#include "client/cli/reproduction.h"

#include <algorithm>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/ids.h"
#include "core/file_reference.h"
#include "core/matrix.h"
#include "core/vocabulary.h"
#include "google/protobuf/json/json.h"

namespace tandem {
namespace {

std::string ShellWord(const std::string& text) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_./:=", c);
  };
  if (std::ranges::all_of(text, plain)) return text;
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

// The batch named its files by where they were on the machine that sent it.
void Rename(const std::string& from, const std::string& to, v1::BatchSpec& spec) {
  const auto rename = [&](std::string& model_or_backend) {
    const std::optional<FileReference> file = FileReference::Parse(model_or_backend);
    if (file && file->path == from) model_or_backend = FileReference{to, file->function}.ToString();
  };
  rename(*spec.mutable_models(0));
  rename(*spec.mutable_baseline()->mutable_backend());
  v1::Backend& backend = *spec.mutable_backends(0);
  rename(*backend.mutable_backend());
  if (backend.artifact() == from) backend.set_artifact(to);
}

}  // namespace

v1::SubmitBatchRequest RequestToRepeat(const v1::GetJobResponse& original) {
  v1::SubmitBatchRequest request;
  request.set_project(original.job().project());
  request.set_idempotency_key(RandomId(26));
  *request.mutable_commit() = original.job().commit();
  // A job that settles a question about another may have run in any commit's build.
  const std::string& build = original.job().spec().candidate().commit();
  if (!build.empty() && build != request.commit().id()) {
    request.clear_commit();
    request.mutable_commit()->set_id(build);
  }
  *request.mutable_spec() = BatchOf(original.job());
  *request.mutable_files() = original.files();
  return request;
}

std::string CommandToReproduce(const v1::Job& job, const Connection& connection) {
  std::error_code ignored;
  std::string command =
      absl::StrCat("tandem reproduce ", job.id(),
                   connection.database().empty()
                       ? " --server " + ShellWord(connection.address())
                       : " --db " + ShellWord(fs::absolute(connection.database(), ignored)));
  std::set<std::string> flags;
  for (const v1::SideSpec* side : {&job.spec().candidate(), &job.spec().baseline()}) {
    if (!side->commit().empty()) {
      flags.insert(" --provision CMD");
    } else if (side->environment() != kDefaultEnvironment) {
      flags.insert(" --python " + ShellWord(side->environment() + "=python3"));
    }
  }
  for (const std::string& flag : flags) command += flag;
  return command;
}

absl::StatusOr<fs::path> SaveBatch(const v1::SubmitBatchRequest& request, const fs::path& folder) {
  if (Exists(folder)) return absl::AlreadyExistsError(folder.string() + " exists already");
  v1::BatchSpec spec = request.spec();
  ABSL_RETURN_IF_ERROR(CheckFiles(spec, request.files()));
  ABSL_RETURN_IF_ERROR(CreateFolderOnce(folder, [&](const fs::path& draft) -> absl::Status {
    for (const v1::File& file : request.files()) {
      const std::string path = "./files/" + file.path();
      ABSL_RETURN_IF_ERROR(WriteFile(draft / path, file.content()));
      Rename(file.name(), path, spec);
      spec.add_files(path);
    }
    std::string text;
    ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
        spec, &text, {.add_whitespace = true, .preserve_proto_field_names = true}));
    return WriteFile(draft / "batch.json", text);
  }));
  return folder / "batch.json";
}

}  // namespace tandem
