// Tests that the keys which tandem 0.4 stored for series and workers still match.

#include "absl/strings/escaping.h"
#include "absl/strings/substitute.h"
#include "core/worker_health/worker_key.h"
#include "server/store/database/database_file.h"
#include "server/store/history/series.h"
#include "server/store/on_call/reruns.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

// Runs `sql` on a database with the schema of tandem 0.4, and returns the upgraded database.
Database UpgradeFromSchema9(const DatabaseFile& file, const std::string& sql) {
  const std::vector<EmbeddedFile> first(MigrationFiles().begin(), MigrationFiles().begin() + 9);
  EXPECT_EQ(file.OpenForWriting(first).value().RunScript(sql), absl::OkStatus());
  return file.OpenForWriting().value();
}

TEST(StoredKeys, ANewResultJoinsItsOldSeries) {
  const ScopedFolder folder = TemporaryFolder();
  const DatabaseFile file = DatabaseFile::TryAcquire(folder.path() / "db").value().value();
  Database database = UpgradeFromSchema9(file, R"(
      INSERT INTO series (id, project, model, dtype, mode, batch_size, shape, device_name, threads,
                          method, baseline, backend, backend_definition, environment, branch,
                          device_partition, device, device_model, suite)
      VALUES (7, 'p', 'm', 'float32', 'inference', 8, '', 'EPYC', 2, 'turns',
              '{"backend":{"backend":"eager"},"environment":"default"}', 'fast',
              '{"backend":"inductor","env":{"A":"1"}}', 'default', 'main', '', 'cpu', '', ''))");
  const auto job = Proto<v1::Job>(R"(
      project: 'p' commit {branch: 'main'} device {kind: 'cpu' name: 'EPYC'}
      spec {model: 'm' dtype: 'float32' mode: 'inference' threads: 2 env {key: 'A' value: '1'}
            candidate {backend {backend: 'inductor' name: 'fast'} environment: 'default'}
            baseline {backend {backend: 'eager' name: 'eager'} environment: 'default'}})");
  EXPECT_EQ(store::UpsertSeries(database, job, Proto<v1::Result>("batch_size: 8"), "turns").value(),
            7);
}

TEST(StoredKeys, AQueuedRerunStillAvoidsItsBarredWorkers) {
  const ScopedFolder folder = TemporaryFolder();
  const DatabaseFile file = DatabaseFile::TryAcquire(folder.path() / "db").value().value();
  // The lengths of this name and id are the bytes 22 and 28, which are also tags.
  auto cpu = Proto<v1::Worker>("name: 'c' host: 'host' device {kind: 'cpu' memory_bytes: 1}");
  cpu.mutable_device()->set_name(std::string(0x22, 'n'));
  cpu.mutable_device()->set_id(std::string(0x28, '0'));
  // The length of this id takes two bytes.
  v1::Worker large = cpu;
  large.mutable_device()->set_id(std::string(200, '1'));
  const auto hex = [](const v1::Worker& worker) {
    return absl::BytesToHexString(worker.SerializeAsString());
  };
  Database database = UpgradeFromSchema9(file, absl::Substitute(R"(
      INSERT INTO commits (project, sha, sort_time)
      VALUES ('x', 'x', 1);
      INSERT INTO batches (public_id, project, name, commit_id, branch, submit_time, spec)
      VALUES ('x', 'x', 'x', 1, 'x', 1, x'');
      INSERT INTO jobs (batch_id, position, status, spec)
      VALUES (1, 1, 'queued', x'');
      INSERT INTO attempts (job_id, number, token, request_id, outcome, start_time, worker_id,
                            worker, spec)
      VALUES (1, 1, 'a', 'a', 'finished', 1, 'a', x'$0', x''),
             (1, 2, 'b', 'b', 'finished', 1, 'b', x'$1', x'');
      INSERT INTO reruns VALUES (1, 0, '["c\nhost\n","g\nhost\nGPU-1"]', ''))",
                                                                hex(cpu), hex(large)));
  PendingJob job{.key = 1};
  ASSERT_OK(store::ReadRerunTerms(database, job));
  EXPECT_THAT(job.barred_machines,
              testing::UnorderedElementsAre(
                  WorkerKey(cpu), WorkerKey(large),
                  WorkerKey(Proto<v1::Worker>("host: 'host' device {kind: 'cuda' id: 'GPU-1'}"))));
}

}  // namespace
}  // namespace tandem
