#include "client/cli/batch_flags.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/files.h"
#include "base/ids.h"
#include "client/cli/command.h"
#include "client/cli/git.h"
#include "core/batch_rules.h"
#include "core/file_reference.h"
#include "core/text.h"

namespace tandem {
namespace {

// The deepest folder that holds all of these absolute paths.
fs::path CommonFolder(const std::vector<fs::path>& files) {
  fs::path folder = files.front().parent_path();
  for (const fs::path& file : files) {
    while (*file.lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

absl::StatusOr<absl::Time> ParseTime(const std::string& text) {
  for (const char* format : {absl::RFC3339_full, "%Y-%m-%d%ET%H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S %Ez",
                             "%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d", "%s"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) return time;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--commit-time: '", text, "' is not a time such as 2026-03-01T12:00:00Z"));
}

}  // namespace

void BatchFlags::AddMatrixTo(CLI::App& parser) {
  parser.add_option("BATCH", file_, "A batch file in YAML or JSON; - is standard input")
      ->type_name("FILE");
  const auto add = [&](const char* flag, auto& value, const char* type, const char* help) {
    return parser.add_option(flag, value, help)
        ->type_name(type)
        ->allow_extra_args(false)
        ->group("Matrix (each replaces the file's key; repeat a flag for a list)");
  };
  add("--model", models_, "NAME",
      "timm/NAME, torchvision/NAME, huggingface/NAME or file:PATH:FUNCTION");
  add("--backend", backends_, "NAME", "eager, inductor or file:PATH:FUNCTION");
  add("--dtype", dtypes_, "NAME", "float32, bfloat16, float16 or amp")->delimiter(',');
  add("--mode", modes_, "NAME", "inference or training")->delimiter(',');
  add("--device", devices_, "NAME", "cpu, cuda, rocm, xpu, h100, mi300 or pvc")->delimiter(',');
  add("--batch-size", batch_sizes_, "N", "Default: the model's own")->delimiter(',');
  add("--threads", threads_, "N", "CPU threads for each side. Default: one for each core");
  add("--repeats", repeats_, "N", "Jobs for each cell of the matrix");
  add("--precision", precision_, "FRACTION", "Stop timing at this 95% half-width. Default: 0.007");
  add("--max-seconds", max_seconds_, "SECONDS", "Or after this much timing. Default: 20");
  add("--environment", environment_, "NAME", "Where the candidate runs; see --python");
}

void BatchFlags::AddCommitTo(CLI::App& parser) {
  const auto add = [&](const char* flag, auto& value, const char* type, const char* help) {
    parser.add_option(flag, value, help)
        ->type_name(type)
        ->check(Utf8())
        ->group("Commit (default: from the current git checkout)");
  };
  add("--commit", commit_, "SHA", "Any id. One that git knows is expanded");
  add("--branch", branch_, "NAME", "Its branch");
  add("--parent", parent_, "SHA", "Its parent");
  add("--commit-time", commit_time_, "TIME", "In ISO 8601. It orders the history");
  parser
      .add_option("--idempotency-key", idempotency_key_,
                  "A repeat with this key gives the first batch, and queues nothing")
      ->type_name("KEY")
      ->check(Utf8());
}

absl::StatusOr<BatchFile> BatchFlags::Read() const {
  BatchFile batch;
  if (!file_.empty()) {
    const absl::StatusOr<std::string> text =
        ReadFile(file_ == "-" ? "/dev/stdin" : file_, kMaxBatchTextBytes);
    if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
    ABSL_ASSIGN_OR_RETURN(batch, BatchFile::Parse(file_, *text));
  }
  v1::BatchSpec& spec = batch.spec;
  const auto replaces = [&](const char* key, bool given) {
    if (given) batch.Forget(key);
    return given;
  };
  const auto assign = [](auto* field, const auto& values) {
    field->Assign(values.begin(), values.end());
  };
  if (replaces("models", !models_.empty())) assign(spec.mutable_models(), models_);
  if (replaces("dtypes", !dtypes_.empty())) assign(spec.mutable_dtypes(), dtypes_);
  if (replaces("modes", !modes_.empty())) assign(spec.mutable_modes(), modes_);
  if (replaces("devices", !devices_.empty())) assign(spec.mutable_devices(), devices_);
  if (replaces("batch_size", !batch_sizes_.empty()))
    assign(spec.mutable_batch_size(), batch_sizes_);
  if (replaces("backends", !backends_.empty())) {
    for (const std::string& backend : backends_) spec.add_backends()->set_backend(backend);
  }
  if (replaces("threads", threads_.has_value())) spec.set_threads(*threads_);
  if (replaces("repeats", repeats_.has_value())) spec.set_repeats(*repeats_);
  if (replaces("precision", precision_.has_value())) spec.set_precision(*precision_);
  if (replaces("max_seconds", max_seconds_.has_value())) spec.set_max_seconds(*max_seconds_);
  if (replaces("environment", environment_.has_value())) spec.set_environment(*environment_);
  return batch;
}

absl::StatusOr<v1::SubmitBatchRequest> BatchFlags::MakeRequest(const BatchFile& batch,
                                                               const std::string& project) const {
  if (file_.empty() && batch.spec.models().empty()) {
    return absl::InvalidArgumentError("name a batch file, or a model with --model");
  }
  absl::StatusOr<v1::BatchSpec> spec = NormalizeBatch(batch.spec);
  if (!spec.ok()) return batch.Locate(spec.status());
  v1::SubmitBatchRequest request;
  request.set_project(project);
  *request.mutable_spec() = *std::move(spec);
  // With a key, the connection can repeat a request whose reply was lost.
  request.set_idempotency_key(idempotency_key_.empty() ? RandomId(26) : idempotency_key_);
  if (const absl::Status attached = AttachFiles(batch, request); !attached.ok())
    return batch.Locate(attached);
  ABSL_ASSIGN_OR_RETURN(*request.mutable_commit(), Commit());
  return request;
}

absl::Status BatchFlags::AttachFiles(const BatchFile& batch,
                                     v1::SubmitBatchRequest& request) const {
  std::vector<fs::path> paths;
  for (const NamedFile& named : FilesNamedBy(request.spec())) {
    // What a flag names is relative to the working directory.
    const bool from_file = batch.lines.contains(named.field);
    const fs::path path = (from_file ? fs::path(file_).parent_path() : fs::path()) / named.name;
    absl::StatusOr<std::string> content = ReadFile(path, kMaxBatchFileBytes);
    if (!content.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(named.field, ": ", content.status().message()));
    }
    v1::File& file = *request.add_files();
    file.set_name(named.name);
    file.set_content(*std::move(content));
    std::error_code ignored;
    paths.push_back(fs::absolute(path, ignored).lexically_normal());
  }
  if (paths.empty()) return absl::OkStatus();
  // They keep their places relative to each other, so that one can import another.
  const fs::path root = CommonFolder(paths);
  for (int i = 0; i < request.files_size(); ++i) {
    request.mutable_files(i)->set_path(ToValidUtf8(paths[i].lexically_relative(root).string()));
  }
  return CheckFiles(request.spec(), request.files());
}

absl::StatusOr<v1::Commit> BatchFlags::Commit() const {
  v1::Commit commit;
  commit.set_id(commit_.value_or(""));
  commit = FindCommit(commit_.value_or("HEAD")).value_or(commit);
  if (branch_) commit.set_branch(*branch_);
  if (parent_) {
    const std::optional<v1::Commit> parent = FindCommit(*parent_);
    commit.set_parent(parent ? parent->id() : *parent_);
  }
  if (commit_time_) {
    ABSL_ASSIGN_OR_RETURN(const absl::Time time, ParseTime(*commit_time_));
    commit.mutable_time()->set_seconds(absl::ToUnixSeconds(time));
  }
  return commit;
}

}  // namespace tandem
