#include "server/history/importer.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "core/history/metrics.h"
#include "core/text/text.h"
#include "server/history/record_spool.h"
#include "server/rpc/request_checks.h"
#include "server/store/admin/audit.h"
#include "server/store/history/imports.h"
#include "server/store/history/selection.h"

namespace tandem {
namespace {

constexpr absl::Duration kMaxImportWrite = absl::Milliseconds(12);
// Rows are sorted a window at a time, into tiles of a few series by many commits. A transaction
// then touches few pages of either index, whatever the order of the file.
constexpr size_t kWindowRows = 32'768;
constexpr size_t kWindowBytes = size_t{8} << 20;
constexpr int64_t kSeriesInTile = 32;
constexpr size_t kMaxCachedKeys = 50'000;

std::string_view ValidationError(const v1::Record& record) {
  // The years 1 to 9999.
  constexpr int64_t kEarliest = -62'135'596'800'000'000;
  constexpr int64_t kLatest = 253'402'300'799'999'999;
  constexpr size_t kMaxBytes = size_t{1} << 20;
  if (record.model().empty()) return "it has no model";
  if (record.status() != v1::JOB_STATUS_OK && record.status() != v1::JOB_STATUS_FAILED &&
      record.status() != v1::JOB_STATUS_SKIPPED) {
    return "its status is not ok, failed or skipped";
  }
  if (record.commit_time() < kEarliest || record.commit_time() > kLatest) {
    return "its commit time is not within the years 1 to 9999";
  }
  const auto is_finite = [](double value) { return std::isfinite(value); };
  const auto field_value = [&](const MetricDefinition& metric) {
    return metric.record_field == nullptr ? 0 : metric.Get(record).value_or(0);
  };
  if (!std::ranges::all_of(record.metrics(), is_finite, &v1::Metric::value) ||
      !std::ranges::all_of(AllMetrics(), is_finite, field_value)) {
    return "it has a metric that is not finite";
  }
  return record.ByteSizeLong() > kMaxBytes ? "it is larger than 1 MiB" : "";
}

// Validates the stream's records and spools them. Fills in `commit`, and `import` except for its
// key.
absl::Status Receive(const Importer::Stream& stream, RecordSpool& spool, store::Import& import,
                     v1::Commit& commit) {
  v1::ImportRecordsRequest piece;
  for (bool first = true; !piece.last(); first = false) {
    if (!stream.read(piece)) {
      return absl::InvalidArgumentError("the file ended before its last piece; nothing was stored");
    }
    if (first) {
      import = {.project = store::ProjectOrDefault(piece.project()), .source = piece.source()};
      commit = piece.commit();
      ABSL_RETURN_IF_ERROR(Check(commit));
    }
    for (v1::Record& record : *piece.mutable_records()) {
      if (const std::string_view error = ValidationError(record); !error.empty()) {
        return absl::InvalidArgumentError(
            absl::StrCat(Printable(import.source), ": record ", spool.count() + 1, ": ", error));
      }
      ABSL_RETURN_IF_ERROR(spool.Add(record));
    }
  }
  ABSL_ASSIGN_OR_RETURN(import.digest, spool.Rewind());
  return absl::OkStatus();
}

// Writes one import's rows.
class RowWriter {
 public:
  RowWriter(DatabaseAccess& database, store::Import& import, absl::FunctionRef<bool()> cancelled)
      : database_(database), import_(import), cancelled_(cancelled) {}

  absl::Status WriteAll(RecordSpool& spool) {
    for (uint64_t left = spool.count(); left > 0;) {
      std::vector<v1::Record> window;
      window.reserve(std::min<uint64_t>(left, kWindowRows));
      for (size_t bytes = 0; left > 0 && window.size() < kWindowRows && bytes < kWindowBytes;
           --left) {
        ABSL_ASSIGN_OR_RETURN(const size_t size, spool.Next(window.emplace_back()));
        bytes += size;
      }
      ABSL_RETURN_IF_ERROR(WriteWindow(std::move(window)));
    }
    return absl::OkStatus();
  }

 private:
  using Keys = std::unordered_map<std::string, int64_t>;
  using Upsert = absl::StatusOr<int64_t> (*)(Database&, const store::Import&, const v1::Record&);

  // Runs `step` for each index below `count`, in as many short transactions as needed.
  absl::Status InTransactions(size_t count,
                              absl::FunctionRef<absl::Status(Database&, size_t)> step) {
    for (size_t next = 0; next < count;) {
      if (cancelled_()) return absl::CancelledError("the import was interrupted");
      ABSL_RETURN_IF_ERROR(database_.Write([&](Database& database) -> absl::Status {
        ABSL_RETURN_IF_ERROR(store::ContinueImport(database, import_));
        for (const Stopwatch held; next < count && held.Elapsed() < kMaxImportWrite;) {
          ABSL_RETURN_IF_ERROR(step(database, next++));
        }
        return absl::OkStatus();
      }));
      // The writer's lock is not fair, so give a waiting thread a moment to take it.
      absl::SleepFor(absl::Microseconds(200));
    }
    return absl::OkStatus();
  }

  // Returns the key of each record's series or commit, and inserts the rows that are missing.
  absl::StatusOr<std::vector<int64_t>> KeysOf(const std::vector<v1::Record>& window, Keys& known,
                                              std::string (*name_of)(const v1::Record&),
                                              Upsert upsert) {
    if (known.size() > kMaxCachedKeys) known.clear();
    std::vector<const int64_t*> places;
    std::vector<std::pair<const v1::Record*, int64_t*>> unknown;
    for (const v1::Record& record : window) {
      const auto [place, is_new] = known.try_emplace(name_of(record));
      places.push_back(&place->second);
      if (is_new) unknown.emplace_back(&record, &place->second);
    }
    ABSL_RETURN_IF_ERROR(InTransactions(unknown.size(), [&](Database& database, size_t i) {
      const absl::StatusOr<int64_t> key = upsert(database, import_, *unknown[i].first);
      *unknown[i].second = key.value_or(0);
      return key.status();
    }));
    std::vector<int64_t> keys;
    keys.reserve(places.size());
    for (const int64_t* place : places) keys.push_back(*place);
    return keys;
  }

  absl::Status WriteWindow(std::vector<v1::Record> window) {
    const auto commit_name = [](const v1::Record& record) {
      // A later row may have the commit time that an earlier row lacked.
      return absl::StrCat(record.has_commit_time() ? "+" : "-", record.commit());
    };
    ABSL_ASSIGN_OR_RETURN(const auto series,
                          KeysOf(window, series_, store::SeriesKeyOf, store::UpsertImportedSeries));
    ABSL_ASSIGN_OR_RETURN(const auto commits,
                          KeysOf(window, commits_, commit_name, store::UpsertImportedCommit));
    std::vector<store::ImportedRow> rows;
    rows.reserve(window.size());
    for (size_t i = 0; i < window.size(); ++i) rows.push_back({series[i], commits[i], &window[i]});
    std::ranges::stable_sort(rows, {}, [](const store::ImportedRow& row) {
      return std::pair(row.series / kSeriesInTile, row.commit);
    });
    constexpr size_t kStep = store::kRowsInStatement;
    return InTransactions((rows.size() + kStep - 1) / kStep, [&](Database& database, size_t step) {
      const auto left = std::span(rows).subspan(step * kStep);
      return store::InsertImportedRows(database, import_, left.first(std::min(left.size(), kStep)));
    });
  }

  DatabaseAccess& database_;
  store::Import& import_;
  absl::FunctionRef<bool()> cancelled_;
  Keys series_;
  Keys commits_;
};

}  // namespace

absl::StatusOr<v1::ImportRecordsResponse> Importer::Import(const Stream& stream,
                                                           const std::string& actor) {
  ABSL_ASSIGN_OR_RETURN(const std::filesystem::path folder,
                        ReadFrom(database_, &store::DatabaseFolder));
  ABSL_ASSIGN_OR_RETURN(RecordSpool spool, RecordSpool::Create(folder));
  store::Import import;
  v1::Commit commit;
  ABSL_RETURN_IF_ERROR(Receive(stream, spool, import, commit));
  v1::ImportRecordsResponse response;
  if (spool.count() == 0) return response;

  // Store the commit before the rows, so that a pull request's rows never enter a trend.
  if (!commit.id().empty()) {
    ABSL_RETURN_IF_ERROR(database_.Write([&](Database& database) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(*commit.mutable_id(),
                            store::ExpandAbbreviation(database, import.project, commit.id()));
      return store::UpsertCommit(database, import.project, commit).status();
    }));
  }
  const absl::MutexLock lock(import_mutex_);
  writing_ = true;
  const absl::Cleanup done = [this] { writing_ = false; };
  ABSL_ASSIGN_OR_RETURN(const bool repeated, ReadFrom(database_, store::IsImported, import));
  response.set_repeated(repeated);
  if (repeated) return response;
  for (bool clean = false; !clean;) {
    if (stream.cancelled()) return absl::CancelledError("the import was interrupted");
    ABSL_ASSIGN_OR_RETURN(clean, WriteTo(database_, &store::DiscardUnfinishedImport));
  }
  ABSL_RETURN_IF_ERROR(
      database_.Write([&](Database& database) { return store::BeginImport(database, import); }));
  ABSL_RETURN_IF_ERROR(RowWriter(database_, import, stream.cancelled).WriteAll(spool));
  ABSL_RETURN_IF_ERROR(database_.Write([&](Database& database) -> absl::Status {
    ABSL_RETURN_IF_ERROR(store::ContinueImport(database, import));
    ABSL_RETURN_IF_ERROR(store::FinishImport(database, import));
    return store::Audit(database, actor, "import", import.source,
                        absl::StrCat(Counted(spool.count(), "row"), " into ", import.project));
  }));
  response.set_imported(spool.count());
  return response;
}

}  // namespace tandem
