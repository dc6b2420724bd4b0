#include "server/store/history/series.h"

#include <map>

#include "google/protobuf/json/json.h"
#include "nlohmann/json.hpp"

namespace tandem::store {
namespace {

// It sorts its keys, whereas Protobuf does not promise to write equal messages alike.
nlohmann::json CanonicalJson(const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::json::MessageToJsonString(message, &text).IgnoreError();
  return nlohmann::json::parse(text, nullptr, false);
}

v1::Backend WithoutName(v1::Backend backend) {
  backend.clear_name();
  if (backend.options().fields().empty()) backend.clear_options();
  return backend;
}

// An override can make another program of the same name.
std::string DefinitionOf(const v1::JobSpec& spec) {
  nlohmann::json definition = CanonicalJson(WithoutName(spec.candidate().backend()));
  if (spec.has_compiler()) definition["compiler"] = CanonicalJson(spec.compiler());
  if (!spec.env().empty()) {
    definition["env"] = std::map<std::string, std::string>(spec.env().begin(), spec.env().end());
  }
  if (!spec.keep_dtype().empty()) definition["keep_dtype"] = spec.keep_dtype();
  return definition.dump();
}

}  // namespace

absl::StatusOr<int64_t> UpsertSeries(Database& database, const v1::Job& job,
                                     const v1::Result& result, std::string_view method) {
  const v1::JobSpec& spec = job.spec();
  v1::SideSpec baseline = spec.baseline();
  *baseline.mutable_backend() = WithoutName(baseline.backend());
  // The commit that both sides ran in is a place in the series, not a part of its key.
  if (baseline.commit() == spec.candidate().commit()) baseline.clear_commit();
  baseline.clear_tree();
  return database.GetInt(
      R"(INSERT INTO series (project, model, dtype, mode, batch_size, shape, device_name, threads,
                             method, baseline, backend, backend_definition, environment, branch,
                             device_partition, device, device_model, suite)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET revision = revision + 1 RETURNING id)",
      {job.project(), spec.model(), spec.dtype(), spec.mode(),
       result.has_batch_size() ? result.batch_size() : spec.batch_size(), result.shape(),
       job.device().name(), spec.threads(), method, CanonicalJson(baseline).dump(),
       spec.candidate().backend().name(), DefinitionOf(spec), spec.candidate().environment(),
       job.commit().branch(), job.device().partition(), job.device().kind(), job.device().model(),
       spec.suite()});
}

}  // namespace tandem::store
