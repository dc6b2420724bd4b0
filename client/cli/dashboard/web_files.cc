#include "client/cli/dashboard/web_files.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "base/secret.h"
#include "google/protobuf/json/json.h"

namespace tandem {
namespace {

constexpr std::string_view kPage = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src '$0'; style-src '$1'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tandem batch $2</title>
<style>$3</style>
</head>
<body>
<noscript>This report needs JavaScript. Where it is blocked, download the file and open that.</noscript>
<div id="app"></div>
<script type="application/json" id="report-data">$4</script>
<script>$5</script>
</body>
</html>
)";

// Returns an embedded file's content, after checking that it would not close the element `tag`.
absl::StatusOr<std::string_view> ContentToInline(std::span<const EmbeddedFile> files,
                                                 std::string_view name, std::string_view tag) {
  const auto file = std::ranges::find(files, name, &EmbeddedFile::path);
  if (file == files.end() || absl::StrContainsIgnoreCase(file->content, absl::StrCat("</", tag))) {
    return absl::InternalError(absl::StrCat("this build of tandem has no usable ", name));
  }
  return file->content;
}

// Returns the hash by which a Content-Security-Policy allows this inline content.
std::string HashSource(std::string_view content) {
  std::string bytes;
  const bool decoded = absl::HexStringToBytes(HashOfSecret(content), &bytes);
  return decoded ? "sha256-" + absl::Base64Escape(bytes) : "none";
}

}  // namespace

absl::StatusOr<std::string> ReportPage(const v1::BatchReport& report,
                                       std::span<const EmbeddedFile> web_files) {
  ABSL_ASSIGN_OR_RETURN(const std::string_view script,
                        ContentToInline(web_files, "report.js", "script"));
  ABSL_ASSIGN_OR_RETURN(const std::string_view style,
                        ContentToInline(web_files, "app.css", "style"));
  std::string data;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(report, &data));
  // Escaping "<" in the JSON is enough: no other character can end or alter a script element.
  return absl::Substitute(
      kPage, HashSource(script), HashSource(style),
      absl::StrReplaceAll(report.batch().batch_id(), {{"&", "&amp;"}, {"<", "&lt;"}}), style,
      absl::StrReplaceAll(data, {{"<", "\\u003c"}}), script);
}

}  // namespace tandem
