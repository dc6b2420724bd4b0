#include "core/expectations/read.h"

#include "absl/status/status_macros.h"
#include "core/expectations/draft.h"
#include "core/expectations/fields.h"
#include "core/expectations/table_file.h"
#include "core/expectations/yaml_file.h"
#include "core/text.h"

namespace tandem {

absl::StatusOr<std::vector<v1::Expectation>> ReadExpectations(std::string_view text,
                                                              const std::string& file_name) {
  const expecting::Draft draft(text);
  const std::string name = ToValidUtf8(file_name);
  if (!expecting::IsTable(name)) return expecting::ReadYaml(draft.text(), name);
  ABSL_ASSIGN_OR_RETURN(const auto table, expecting::TableFile::Read(draft.text(), name));
  std::vector<v1::Expectation> expectations;
  for (const expecting::TableFile::Row& row : table.rows) {
    if (!expecting::SaysNothing(row.expectation)) expectations.push_back(row.expectation);
  }
  return expectations;
}

}  // namespace tandem
