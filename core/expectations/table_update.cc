#include "core/expectations/table_update.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/expectations/draft.h"
#include "core/expectations/fields.h"
#include "core/expectations/table_file.h"
#include "core/expectations/table_names.h"
#include "core/formats/csv_writer.h"
#include "core/job/job_match.h"

namespace tandem::expectations {
namespace {

using Cells = TableFile::Cells;
using Kind = TableFile::Kind;
using Seen = std::vector<Observation>;

std::string CellOf(const v1::Expectation& fitting) {
  if (fitting.has_fails()) return fitting.fails() ? AccuracyWord(fitting.error_kinds(0)) : "pass";
  if (fitting.has_graph_breaks()) return absl::StrCat(fitting.graph_breaks());
  return absl::StrCat(fitting.has_instructions() ? fitting.instructions()
                                                 : fitting.compile_instructions());
}

class TableUpdate {
 public:
  TableUpdate(const TableFile& table, Draft& draft) : table_(table), draft_(draft) {}

  void Apply(std::span<const Observation> seen) {
    std::vector<Seen> by_row(table_.rows.size());
    std::map<Cells, Seen> by_new_row;
    for (const Observation& one : seen) {
      for (const std::string_view field : one.fields) {
        if (!ColumnOf(field)) continue;
        const Observation part{one.job, one.to_fail, {field}};
        if (const std::optional<size_t> row = RowOf(*one.job, field)) {
          by_row[*row].push_back(part);
        } else if (Matches(table_.scope, *one.job)) {
          by_new_row[BlankRow(*one.job, field)].push_back(part);
        }
      }
    }
    for (size_t i = 0; i < by_row.size(); ++i) Rewrite(table_.rows[i], by_row[i]);
    for (const auto& [blank, its_jobs] : by_new_row) {
      const Cells cells = Mended(blank, its_jobs);
      if (cells != blank && table_.Meaning(cells).ok()) Add(cells);
    }
  }

 private:
  std::optional<size_t> ColumnOf(std::string_view field) const {
    if (field == kFails) return table_.accuracy_column;
    if (field == kGraphBreaks) return table_.graph_breaks_column;
    if (table_.kind == Kind::kCounts && (field == kCallCount || field == kCompileCount)) {
      return TableFile::kCount;
    }
    return std::nullopt;
  }

  std::optional<size_t> RowOf(const v1::Job& job, std::string_view field) const {
    for (size_t i = table_.rows.size(); i-- > 0;) {
      const v1::Expectation& row = table_.rows[i].expectation;
      if ((table_.kind == Kind::kAccuracy || Sets(row, field)) && Covers(row, job)) return i;
    }
    return std::nullopt;
  }

  Cells BlankRow(const v1::Job& job, std::string_view field) const {
    if (table_.kind == Kind::kCounts) {
      return {BenchmarkName(job), std::string(field == kCallCount ? kCallMetric : kCompileMetric),
              "", ExactNumber(kDefaultMargin)};
    }
    const std::string& model = job.spec().model();
    Cells cells(table_.width);
    cells[table_.name_column] = table_.scope.model().empty() ? model : ShortName(model);
    if (table_.accuracy_column) cells[*table_.accuracy_column] = "pass";
    return cells;
  }

  bool RowAgrees(const Cells& cells, const Seen& seen, std::string_view field) const {
    Expectations row;
    if (auto meaning = table_.Meaning(cells); meaning.ok()) row.Add(*std::move(meaning));
    return Agree(row, seen, field);
  }

  Cells Mended(Cells cells, Seen seen) const {
    for (const std::string_view field : kFields) {
      if (RowAgrees(cells, seen, field)) continue;
      Cells changed = cells;
      changed[*ColumnOf(field)] = CellOf(Fitting(seen, field));
      if (!RowAgrees(changed, seen, field)) continue;
      cells = std::move(changed);
      // A new outcome can bring the row's graph breaks into force.
      if (field != kFails || !table_.graph_breaks_column) continue;
      for (Observation& one : seen) {
        if (FiguresCount(*one.job, one.to_fail) && FigureOf(*one.job, kGraphBreaks)) {
          one.fields.insert(kGraphBreaks);
        }
      }
    }
    return cells;
  }

  void Rewrite(const TableFile::Row& row, const Seen& seen) {
    const Cells cells = Mended(row.cells, seen);
    if (cells == row.cells) return;
    size_t begin = draft_.StartOfLine(row.expectation.line());
    for (size_t i = 0; i < cells.size(); ++i) {
      const size_t end = EndOfCell(begin);
      if (cells[i] != row.cells[i]) {
        // Quotes and padding stay.
        const std::string_view old = std::string_view(draft_.text()).substr(begin, end - begin);
        const size_t at = old.find(row.cells[i]);
        const bool found = at != std::string_view::npos && !row.cells[i].empty();
        draft_.Replace(found ? begin + at : begin, found ? begin + at + row.cells[i].size() : end,
                       cells[i]);
      }
      begin = end + 1;
    }
  }

  size_t EndOfCell(size_t position) const {
    while (draft_.At(position) == ' ') ++position;
    const bool starts_quoted = draft_.At(position) == '"';
    for (bool quoted = false; position < draft_.text().size(); ++position) {
      const char letter = draft_.At(position);
      if (starts_quoted && letter == '"') quoted = !quoted;
      if (!quoted && (letter == table_.delimiter || letter == '\n')) break;
    }
    return position;
  }

  // A quoted cell may span lines.
  size_t EndOfRow(size_t start) const {
    size_t end = EndOfCell(start);
    while (draft_.At(end) == table_.delimiter) end = EndOfCell(end + 1);
    return draft_.LineEnd(end);
  }

  std::string LineOf(const Cells& cells) const {
    const std::string special = {'"', '\n', table_.delimiter};
    return absl::StrJoin(cells, std::string(1, table_.delimiter),
                         [&](std::string* line, const std::string& cell) {
                           *line +=
                               cell.find_first_of(special) == std::string::npos
                                   ? cell
                                   : absl::StrCat("\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}),
                                                  "\"");
                         }) +
           "\n";
  }

  // In its place by name, and with as many blank lines before it as its neighbour has: PyTorch
  // keeps rows apart so that changes to them merge.
  void Add(const Cells& cells) {
    const auto& rows = table_.rows;
    const auto name = [](const TableFile::Row& row) { return row.expectation.table_name(); };
    if (rows.empty()) return draft_.Insert(draft_.text().size(), LineOf(cells));
    const auto next = std::ranges::is_sorted(rows, {}, name)
                          ? std::ranges::upper_bound(rows, cells[table_.name_column], {}, name)
                          : rows.end();
    const size_t start =
        draft_.StartOfLine((next == rows.end() ? next - 1 : next)->expectation.line());
    std::string gap;
    while (start >= gap.size() + 2 && draft_.At(start - gap.size() - 2) == '\n') gap += '\n';
    if (next == rows.end()) return draft_.Insert(EndOfRow(start), gap + LineOf(cells));
    draft_.Insert(start, LineOf(cells) + gap);
  }

  const TableFile& table_;
  Draft& draft_;
};

// A new table is of counts if there are any, unless its name is that of a table of accuracy.
void Start(TableFile& table, std::span<const Observation> seen, Draft& draft) {
  const v1::Override::Match scope = ScopeOfTable(table.file_name);
  if (absl::EndsWithIgnoreCase(table.file_name, ".tsv")) table.delimiter = '\t';
  const bool counted = std::ranges::any_of(
      seen, [](const Observation& one) { return one.job->result().has_instructions(); });
  table.kind = counted && scope.model().empty() ? Kind::kCounts : Kind::kAccuracy;
  if (table.kind == Kind::kCounts) return;
  const Cells header = {"name", "accuracy", "graph_breaks"};
  table.scope = scope;
  table.width = header.size();
  table.accuracy_column = 1;
  table.graph_breaks_column = 2;
  draft.Insert(draft.text().size(), absl::StrJoin(header, std::string(1, table.delimiter)) + "\n");
}

}  // namespace

absl::StatusOr<std::string> UpdateTable(std::string_view bytes, const std::string& file_name,
                                        std::span<const Observation> seen) {
  Draft draft(bytes);
  ABSL_ASSIGN_OR_RETURN(TableFile table, TableFile::Read(draft.text(), file_name));
  if (table.kind == Kind::kEmpty) Start(table, seen, draft);
  TableUpdate(table, draft).Apply(seen);
  return draft.Bytes();
}

}  // namespace tandem::expectations
