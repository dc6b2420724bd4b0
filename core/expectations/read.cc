#include "core/expectations/read.h"

#include "absl/status/status_macros.h"
#include "core/expectations/draft.h"
#include "core/expectations/fields.h"
#include "core/expectations/table_file.h"
#include "core/expectations/yaml_file.h"
#include "core/text/text.h"

namespace tandem {

absl::StatusOr<std::vector<v1::Expectation>> ReadExpectations(std::string_view text,
                                                              const std::string& file_name) {
  const expectations::Draft draft(text);
  const std::string name = ToValidUtf8(file_name);
  if (!expectations::IsTable(name)) return expectations::ReadYaml(draft.text(), name);
  ABSL_ASSIGN_OR_RETURN(const auto table, expectations::TableFile::Read(draft.text(), name));
  std::vector<v1::Expectation> expectations;
  for (const expectations::TableFile::Row& row : table.rows) {
    if (!expectations::SaysNothing(row.expectation)) expectations.push_back(row.expectation);
  }
  return expectations;
}

}  // namespace tandem
