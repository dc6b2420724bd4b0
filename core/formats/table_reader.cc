// Finds the delimiter and the header of a table, and reads its rows.

#include <algorithm>
#include <cstddef>
#include <istream>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/formats/csv_reader.h"
#include "core/formats/layout.h"
#include "core/formats/reader.h"
#include "core/formats/row_builder.h"
#include "core/formats/text_source.h"

namespace tandem {
namespace {

using Cells = std::span<const std::string>;
using Role = ColumnSpec::Role;

constexpr std::string_view kDelimiters = ",;\t";
constexpr int kMaxRowsAboveHeader = 50;

bool IsNumber(const std::string& cell) {
  return !cell.empty() && absl::ascii_isdigit(cell[0]) &&
         ParseNumber(cell, DecimalMark::kPoint).has_value();
}

size_t CountFilled(Cells cells) {
  return cells.size() - static_cast<size_t>(std::ranges::count_if(cells, &std::string::empty));
}

// Returns whether skipping the row might lose a result.
bool LooksLikeData(Cells cells) {
  return !cells[0].starts_with('#') && CountFilled(cells) >= 3 &&
         std::ranges::any_of(cells, IsNumber);
}

// Requires a space in the only cell, to tell a title from a row that was cut short.
bool LooksLikeTitle(Cells cells) {
  return CountFilled(cells) == 1 && absl::StrContains(cells[0], ' ');
}

// Fails with the name of the missing column, if one more column would make the first row a header.
absl::Status CheckForMissingColumn(std::istream& bytes, char delimiter) {
  CsvReader rows(bytes, delimiter);
  if (!rows.Next().value_or(false) || rows.cells().size() < 3) return absl::OkStatus();
  std::vector<std::string> cells(rows.cells().begin(), rows.cells().end());
  cells.emplace_back();
  for (const char* missing : {"model", "metric", "value", "name", "Case Name", "Execution Time"}) {
    cells.back() = missing;
    if (!LayoutOfHeader(cells)) continue;
    return ErrorAt(rows.line(), absl::StrCat("the header has no column '", missing, "'"));
  }
  return absl::OkStatus();
}

// Fails if the file is JSON with text above, which makes the file look like a table.
absl::Status CheckForJsonBelow(std::istream& bytes) {
  CsvReader lines(bytes, '\t');
  for (int i = 0; i <= kMaxRowsAboveHeader && lines.Next().value_or(false); ++i) {
    const std::string& line = lines.cells()[0];
    if (!line.starts_with('{') && !line.starts_with("[{") && line != "[") continue;
    return ErrorAt(lines.line(), "JSON begins here; remove the comment or other text above it");
  }
  return absl::OkStatus();
}

absl::Status NoHeader(std::istream& bytes) {
  ABSL_RETURN_IF_ERROR(CheckForJsonBelow(bytes));
  for (const char delimiter : kDelimiters)
    ABSL_RETURN_IF_ERROR(CheckForMissingColumn(bytes, delimiter));
  CsvReader lines(bytes, '\t');
  ABSL_RETURN_IF_ERROR(lines.Next().status());
  return ErrorAt(lines.line(),
                 absl::StrCat("found no header of a known format in this row or the next ",
                              kMaxRowsAboveHeader,
                              ": expected columns such as dev,name,batch_size,speedup or "
                              "name,accuracy or Case Name,Execution Time or "
                              "commit,commit_time,model,metric,value"));
}

absl::StatusOr<char> FindDelimiter(std::istream& bytes) {
  for (const char delimiter : kDelimiters) {
    CsvReader rows(bytes, delimiter);
    for (int i = 0; i <= kMaxRowsAboveHeader && rows.Next().value_or(false); ++i) {
      if (LayoutOfHeader(rows.cells()) || LayoutOfBareRow(rows.cells())) return delimiter;
    }
  }
  return NoHeader(bytes);
}

absl::Status CheckHeader(const Layout& layout) {
  std::set<std::string_view> seen;
  for (const ColumnSpec& column : layout.columns) {
    const std::string_view name = column.field != nullptr ? column.field->name() : column.name;
    if (!name.empty() && !seen.insert(name).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("two columns give ", name, "; remove one of them"));
    }
  }
  return absl::OkStatus();
}

// Takes the device from an operator's case name, such as add_M1_N1_K1_cpu_dtypetorch.float32.
void SetDeviceOfCase(v1::Record& record) {
  for (const std::string_view device : {"cpu", "cuda", "xpu"}) {
    if (absl::StrContains(absl::StrCat(record.model(), "_"), absl::StrCat("_", device, "_"))) {
      record.set_device(device);
    }
  }
}

class TableReader : public FileConventions {
 public:
  TableReader(std::istream& bytes, char delimiter, const ReadOptions& options)
      : bytes_(bytes), delimiter_(delimiter), options_(options), builder_(options.labels, *this) {}

  absl::StatusOr<ReadSummary> Read(RecordSink sink) {
    CsvReader rows(bytes_, delimiter_);
    while (true) {
      ABSL_ASSIGN_OR_RETURN(const bool more, rows.Next());
      if (!more) break;
      if (IsComment(rows.cells())) continue;
      if (!layout_.columns.empty() && LooksLikeTitle(rows.cells())) {
        stray_text_error_.Update(
            ErrorAt(rows.line(), "a line of text is among the rows; remove that line"));
        continue;
      }
      const absl::StatusOr<bool> has_record = ReadRow(rows.cells());
      if (!has_record.ok()) return ErrorAt(rows.line(), has_record.status().message());
      if (!*has_record) continue;
      ABSL_RETURN_IF_ERROR(stray_text_error_);
      ++summary_.rows;
      ABSL_RETURN_IF_ERROR(sink(builder_.record()));
    }
    ABSL_RETURN_IF_ERROR(stray_text_error_);
    return summary_;
  }

  DecimalMark decimal_mark() override {
    if (decimal_mark_) return *decimal_mark_;
    DecimalMark mark = options_.decimal_mark;
    ScanCells([&](const ColumnSpec& column, const std::string& cell) {
      if (mark == DecimalMark::kUnknown && column.IsNumeric()) mark = MarkShownBy(cell);
      return mark != DecimalMark::kUnknown;
    });
    // Files use semicolons in order to leave the comma free for decimals.
    if (mark == DecimalMark::kUnknown && delimiter_ == ';') {
      ScanCells([&](const ColumnSpec& column, const std::string& cell) {
        if (column.IsNumeric() && absl::StrContains(cell, ',')) mark = DecimalMark::kComma;
        return mark != DecimalMark::kUnknown;
      });
    }
    return decimal_mark_.emplace(mark);
  }

  DateOrder date_order() override {
    if (date_order_) return *date_order_;
    DateOrder order = options_.date_order;
    std::string last;
    ScanCells([&](const ColumnSpec& column, const std::string& cell) {
      if (order == DateOrder::kUnknown && column.role == Role::kCommitTime && cell != last) {
        last = cell;
        const bool day_first = ParseDate(cell, DateOrder::kDayFirst).ok();
        if (day_first != ParseDate(cell, DateOrder::kMonthFirst).ok()) {
          order = day_first ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
        }
      }
      return order != DateOrder::kUnknown;
    });
    return date_order_.emplace(order);
  }

 private:
  // Passes the file's cells to `settles`, from the start, until that function returns true.
  void ScanCells(absl::FunctionRef<bool(const ColumnSpec&, const std::string&)> settles) {
    CsvReader rows(bytes_, delimiter_);
    while (rows.Next().value_or(false)) {
      for (size_t i = 0; i < std::min(rows.cells().size(), layout_.columns.size()); ++i) {
        if (settles(layout_.columns[i], rows.cells()[i])) return;
      }
    }
  }

  absl::Status UseLayout(Layout layout) {
    ABSL_RETURN_IF_ERROR(CheckFormat(layout.format, options_));
    ABSL_RETURN_IF_ERROR(CheckHeader(layout));
    summary_.format = layout.format;
    layout_ = std::move(layout);
    stray_text_error_ = absl::OkStatus();
    return absl::OkStatus();
  }

  // Returns whether the row is a comment, or repeats a title from above the header.
  bool IsComment(Cells cells) const {
    return CountFilled(cells) < 3 && !cells[0].empty() &&
           (cells[0].starts_with("# ") || std::ranges::find(titles_, cells[0]) != titles_.end());
  }

  // Returns true if the row made a record.
  absl::StatusOr<bool> ReadRow(Cells cells) {
    // Files that were joined end to end bring their headers and titles along.
    if (!std::ranges::any_of(cells, IsNumber) || layout_.columns.empty()) {
      if (std::optional<Layout> layout = LayoutOfHeader(cells)) {
        ABSL_RETURN_IF_ERROR(UseLayout(*std::move(layout)));
        return false;
      }
    }
    if (layout_.columns.empty()) {
      if (std::optional<Layout> layout = LayoutOfBareRow(cells)) {
        ABSL_RETURN_IF_ERROR(UseLayout(*std::move(layout)));
      } else if (LooksLikeData(cells)) {
        return absl::InvalidArgumentError(
            "a row of data is above the header; put the header first");
      } else {
        titles_.push_back(cells[0]);
        return false;
      }
    }
    return Build(cells);
  }

  absl::Status CheckWidth(Cells cells) const {
    const auto& columns = layout_.columns;
    size_t needed = columns.size();
    while (columns[needed - 1].name.empty() || columns[needed - 1].name == "noise_margin") --needed;
    // Older harnesses did not pad the row of a model that never ran.
    const bool placeholder = layout_.format == Format::kPytorchCsv && cells.size() > 3 &&
                             columns.size() > 2 && columns[2].role == Role::kBatchSize &&
                             cells[2] == "0";
    const bool too_many =
        cells.size() > columns.size() && CountFilled(cells.subspan(columns.size())) > 0;
    if (!too_many && (cells.size() >= needed || placeholder)) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("the row has ", cells.size(), cells.size() == 1 ? " cell" : " cells",
                     " where ", needed, " are expected",
                     too_many && delimiter_ == ',' ? "; a comma within a cell needs quotes" : ""));
  }

  absl::StatusOr<bool> Build(Cells cells) {
    ABSL_RETURN_IF_ERROR(CheckWidth(cells));
    builder_.Start(layout_.method);
    for (size_t i = 0; i < std::min(cells.size(), layout_.columns.size()); ++i) {
      const ColumnSpec& column = layout_.columns[i];
      if (!column.name.empty()) {
        ABSL_RETURN_IF_ERROR(builder_.Add(column, cells[i]));
      } else {
        ABSL_RETURN_IF_ERROR(builder_.Add({.name = absl::StrCat("column ", i + 1)}, cells[i]));
      }
    }
    if (layout_.format == Format::kOperatorCsv) SetDeviceOfCase(builder_.record());
    ABSL_ASSIGN_OR_RETURN(const bool has_value, builder_.Finish());
    if (!has_value) ++summary_.skipped;
    return has_value;
  }

  std::istream& bytes_;
  const char delimiter_;
  const ReadOptions& options_;
  RowBuilder builder_;
  // The layout has no columns until the header is found.
  Layout layout_;
  // The first cell of each row above the header.
  std::vector<std::string> titles_;
  // The error for a line of text among the rows. If a header follows, the line was only a title.
  absl::Status stray_text_error_;
  std::optional<DecimalMark> decimal_mark_;
  std::optional<DateOrder> date_order_;
  ReadSummary summary_;
};

}  // namespace

absl::StatusOr<ReadSummary> ReadTable(std::istream& bytes, const ReadOptions& options,
                                      RecordSink sink) {
  ABSL_ASSIGN_OR_RETURN(const char delimiter, FindDelimiter(bytes));
  return TableReader(bytes, delimiter, options).Read(sink);
}

}  // namespace tandem
