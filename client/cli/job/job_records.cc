#include "client/cli/job/job_records.h"

#include <algorithm>

#include "core/history/metrics.h"
#include "core/timing/method.h"

namespace tandem {
namespace {

v1::Record RecordOf(const v1::Job& job, const v1::Result& result) {
  const v1::JobSpec& spec = job.spec();
  v1::Record record;
  record.set_commit(job.commit().id());
  if (job.commit().has_time()) record.set_commit_time(job.commit().time().seconds() * 1'000'000);
  record.set_branch(job.commit().branch());
  record.set_suite(spec.suite());
  record.set_model(spec.model());
  record.set_backend(spec.candidate().backend().name());
  record.set_dtype(spec.dtype());
  record.set_mode(spec.mode());
  record.set_device(job.has_device() ? job.device().kind() : spec.device());
  record.set_device_name(job.device().name());
  if (result.has_batch_size() || spec.has_batch_size()) {
    record.set_batch_size(std::max(result.batch_size(), spec.batch_size()));
  }
  record.set_shape(result.shape());
  if (spec.has_threads()) record.set_threads(spec.threads());
  record.set_method(Method::Of(job).Name(kTurns, SettingsSuffix(spec)));
  CopyResultToRecord(result, record);
  return record;
}

}  // namespace

std::vector<v1::Record> RecordsOf(const std::vector<v1::Job>& jobs) {
  std::vector<v1::Record> records;
  for (const v1::Job& job : jobs) {
    if (!job.has_result()) continue;
    if (job.result().cases().empty()) records.push_back(RecordOf(job, job.result()));
    for (const v1::Result& one : job.result().cases()) records.push_back(RecordOf(job, one));
  }
  return records;
}

}  // namespace tandem
