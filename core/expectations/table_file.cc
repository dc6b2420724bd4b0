#include "core/expectations/table_file.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <sstream>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/batch/file_reference.h"
#include "core/expectations/fields.h"
#include "core/expectations/table_names.h"
#include "core/formats/csv_reader.h"
#include "core/formats/numbers.h"
#include "core/formats/outcomes.h"
#include "core/text/text.h"

namespace tandem::expectations {
namespace {

using Cells = TableFile::Cells;
using Kind = TableFile::Kind;

struct Line {
  uint64_t number;
  Cells cells;
};

absl::Status BadValue(std::string_view what, const std::string& cell, std::string_view wanted) {
  return absl::InvalidArgumentError(
      absl::StrCat(what, ": expected ", wanted, ", found '", Printable(cell.substr(0, 80)), "'"));
}

absl::StatusOr<uint64_t> WholeNumber(std::string_view what, const std::string& cell, double min,
                                     double max) {
  const std::optional<double> value = ParseNumber(cell, DecimalMark::kUnknown);
  if (value && *value >= min && *value <= max && *value == std::floor(*value)) {
    return static_cast<uint64_t>(*value);
  }
  return BadValue(what, cell, min > 0 ? "a whole number above 0" : "a whole number");
}

// Returns whether the model was compiled and run, so that its graph breaks were counted.
absl::StatusOr<bool> ReadOutcome(const std::string& word, v1::Expectation& expectation) {
  v1::Record record;
  if (!SetOutcome(word, record)) {
    return BadValue("accuracy", word, "a word such as pass, fail_accuracy or fail_to_run");
  }
  const v1::ErrorKind kind = record.error_kind();
  if (record.verdict() == v1::VERDICT_PASS) expectation.set_fails(false);
  if (CanBeExpected(kind)) {
    expectation.set_fails(true);
    expectation.add_error_kinds(kind);
  }
  // The harness has fewer words than tandem has kinds of error, so some words allow two kinds.
  if (kind == v1::ERROR_KIND_EXCEPTION) expectation.add_error_kinds(v1::ERROR_KIND_CRASH);
  if (kind == v1::ERROR_KIND_NOT_FOUND) expectation.add_error_kinds(v1::ERROR_KIND_EXCEPTION);
  return record.verdict() == v1::VERDICT_PASS || record.verdict() == v1::VERDICT_FAIL;
}

absl::Status ReadAccuracy(const TableFile& table, const Cells& cells,
                          v1::Expectation& expectation) {
  *expectation.mutable_match() = table.scope;
  if (expectation.table_name().starts_with(kFilePrefix)) expectation.mutable_match()->clear_model();
  bool ran = true;
  if (table.accuracy_column) {
    ABSL_ASSIGN_OR_RETURN(ran, ReadOutcome(cells[*table.accuracy_column], expectation));
  }
  if (!table.graph_breaks_column || IsMissing(cells[*table.graph_breaks_column])) {
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const uint64_t breaks,
                        WholeNumber(kGraphBreaks, cells[*table.graph_breaks_column], 0, INT32_MAX));
  if (ran) expectation.set_graph_breaks(breaks);
  return absl::OkStatus();
}

absl::Status ReadCount(const Cells& cells, v1::Expectation& expectation) {
  const std::string metric = absl::AsciiStrToLower(cells[TableFile::kMetric]);
  if (metric != kCallMetric && metric != kCompileMetric) {
    return absl::InvalidArgumentError(
        UnknownWord("metric", metric, {std::string(kCallMetric), std::string(kCompileMetric)}));
  }
  ABSL_ASSIGN_OR_RETURN(const uint64_t count,
                        WholeNumber("the count", cells[TableFile::kCount], 1, 0x1p53));
  const std::optional<double> margin =
      ParseNumber(cells[TableFile::kMargin], DecimalMark::kUnknown);
  if (!margin || !(*margin >= 0 && *margin < 1)) {
    return BadValue("the noise margin", cells[TableFile::kMargin],
                    "a fraction below 1, such as 0.015");
  }
  if (metric == kCallMetric) expectation.set_instructions(count);
  if (metric == kCompileMetric) expectation.set_compile_instructions(count);
  expectation.set_margin(*margin);
  return absl::OkStatus();
}

absl::Status TableError(const std::string& file_name, uint64_t line, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(file_name, ":", line, ": ", cause));
}

// Splits the text into rows, and drops comment lines.
absl::StatusOr<std::vector<Line>> Split(const std::string& text, char delimiter,
                                        const std::string& file_name) {
  std::istringstream bytes(text);
  CsvReader reader(bytes, delimiter);
  std::vector<Line> lines;
  while (true) {
    const absl::StatusOr<bool> more = reader.Next();
    if (!more.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(file_name, ":", absl::StripPrefix(more.status().message(), "line ")));
    }
    if (!*more) return lines;
    if (reader.cells()[0].starts_with('#')) continue;
    lines.push_back({reader.line(), Cells(reader.cells().begin(), reader.cells().end())});
  }
}

std::optional<size_t> ColumnOf(const Cells& header, std::string_view title) {
  const auto found = std::ranges::find_if(header, [&](const std::string& cell) {
    return absl::EqualsIgnoreCase(absl::StrReplaceAll(cell, {{" ", "_"}}), title);
  });
  return found == header.end() ? std::nullopt : std::optional<size_t>(found - header.begin());
}

Kind KindShownBy(const Cells& cells) {
  if (ColumnOf(cells, "name") && (ColumnOf(cells, "accuracy") || ColumnOf(cells, kGraphBreaks))) {
    return Kind::kAccuracy;
  }
  const bool counts = cells.size() > TableFile::kMetric &&
                      absl::EndsWithIgnoreCase(cells[TableFile::kMetric], kCallMetric);
  return counts ? Kind::kCounts : Kind::kEmpty;
}

// Returns whether the row is a title, or a header that somebody added to a table of counts.
bool IsPreamble(const Cells& cells) {
  return std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); }) < 3 ||
         ColumnOf(cells, "metric");
}

absl::Status ReadHeader(const Line& header, TableFile& table) {
  table.scope = ScopeOfTable(table.file_name);
  table.name_column = *ColumnOf(header.cells, "name");
  table.accuracy_column = ColumnOf(header.cells, "accuracy");
  table.graph_breaks_column = ColumnOf(header.cells, kGraphBreaks);
  table.width = header.cells.size();
  while (header.cells[table.width - 1].empty()) --table.width;
  for (const char* title : {"name", "accuracy", "graph_breaks"}) {
    const std::optional<size_t> first = ColumnOf(header.cells, title);
    if (first && ColumnOf(Cells(header.cells.begin() + *first + 1, header.cells.end()), title)) {
      return TableError(table.file_name, header.number,
                        absl::StrCat("two columns give ", title, "; remove one of them"));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadRows(std::span<const Line> lines, TableFile& table) {
  std::map<std::pair<std::string, bool>, uint64_t> seen;
  for (const Line& line : lines) {
    absl::StatusOr<v1::Expectation> parsed = table.ToExpectation(line.cells);
    if (!parsed.ok()) return TableError(table.file_name, line.number, parsed.status().message());
    const auto [first, fresh] =
        seen.try_emplace({parsed->table_name(), parsed->has_instructions()}, line.number);
    if (!fresh) {
      return TableError(
          table.file_name, line.number,
          absl::StrCat("'", Printable(parsed->table_name()), "' is also on line ", first->second));
    }
    parsed->set_line(line.number);
    table.rows.push_back({line.cells, *std::move(parsed)});
  }
  return absl::OkStatus();
}

}  // namespace

bool IsTable(std::string_view file_name) {
  return absl::EndsWithIgnoreCase(file_name, ".csv") || absl::EndsWithIgnoreCase(file_name, ".tsv");
}

std::string AccuracyWord(v1::ErrorKind kind) {
  v1::Record record;
  record.set_status(v1::JOB_STATUS_FAILED);
  record.set_error_kind(kind);
  return OutcomeOf(record);
}

absl::StatusOr<v1::Expectation> TableFile::ToExpectation(const Cells& cells) const {
  size_t used = cells.size();
  while (used > width && cells[used - 1].empty()) --used;
  if (used != width) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the row has ", Counted(used, "cell"), ", not ", width,
        kind == Kind::kCounts ? ": name, metric, count and noise margin" : " as the header has"));
  }
  if (cells[name_column].empty()) return absl::InvalidArgumentError("the row has no name");
  v1::Expectation expectation;
  expectation.set_file(file_name);
  expectation.set_table_name(cells[name_column]);
  ABSL_RETURN_IF_ERROR(kind == Kind::kCounts ? ReadCount(cells, expectation)
                                             : ReadAccuracy(*this, cells, expectation));
  return expectation;
}

absl::StatusOr<TableFile> TableFile::Read(const std::string& text, const std::string& file_name) {
  TableFile table{.file_name = file_name};
  ABSL_ASSIGN_OR_RETURN(const std::vector<Line> by_commas, Split(text, ',', file_name));
  if (by_commas.empty()) return table;
  for (const char delimiter : {',', ';', '\t'}) {
    const std::vector<Line> lines = Split(text, delimiter, file_name).value_or(std::vector<Line>());
    auto first = std::ranges::find_if(
        lines, [](const Line& line) { return KindShownBy(line.cells) != Kind::kEmpty; });
    if (first == lines.end()) continue;
    table.kind = KindShownBy(first->cells);
    table.delimiter = delimiter;
    const auto stray = std::find_if(lines.begin(), first,
                                    [](const Line& line) { return !IsPreamble(line.cells); });
    if (table.kind == Kind::kCounts) {
      first = stray;
    } else if (stray != first) {
      return TableError(file_name, stray->number,
                        "this row is above the header; put the header first");
    } else {
      ABSL_RETURN_IF_ERROR(ReadHeader(*first++, table));
    }
    ABSL_RETURN_IF_ERROR(ReadRows({first, lines.end()}, table));
    return table;
  }
  return TableError(file_name, by_commas[0].number,
                    "expected the header name,accuracy,graph_breaks, or a row such as "
                    "add_loop_inductor,compile_time_instruction_count,30850000000,0.1");
}

}  // namespace tandem::expectations
