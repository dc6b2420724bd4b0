#include "core/batch/suites.h"

#include <algorithm>
#include <set>

#include "core/batch/batch_file.h"
#include "core/text/text.h"

namespace tandem {
namespace {

std::map<std::string, v1::BatchSpec> ReadSuites() {
  std::map<std::string, v1::BatchSpec> suites;
  for (const EmbeddedFile& file : SuiteFiles()) {
    // value() is safe: the files are compiled in, and a test parses them all.
    suites.emplace(file.path.substr(0, file.path.rfind('.')),
                   BatchFile::Parse(file.path, file.content).value().spec);
  }
  return suites;
}

v1::ModelSettings SettingsOf(const std::string& model, const v1::BatchSpec& batch) {
  const auto found = std::ranges::find(batch.model_settings(), model, &v1::ModelSettings::model);
  v1::ModelSettings settings = found == batch.model_settings().end() ? v1::ModelSettings() : *found;
  settings.set_model(model);
  return settings;
}

bool MatchesAny(const google::protobuf::RepeatedPtrField<std::string>& globs,
                std::string_view model) {
  return std::ranges::any_of(globs,
                             [&](const std::string& glob) { return NameMatches(glob, model); });
}

ChosenModel WithSuiteDefaults(const v1::ModelSettings& own, const v1::BatchSpec& batch) {
  const std::string& model = own.model();
  ChosenModel chosen;
  for (const auto& [name, suite] : Suites()) {
    if (std::ranges::find(suite.models(), model) == suite.models().end()) continue;
    const v1::ModelSettings settings = SettingsOf(model, suite);
    if (chosen.suite.empty() && std::ranges::find(batch.suite(), name) != batch.suite().end()) {
      chosen.suite = name;
      chosen.settings.MergeFrom(settings);
    } else if (settings.has_requires_()) {
      *chosen.settings.mutable_requires_() = settings.requires_();
    }
  }
  if (own.has_batch_size()) chosen.settings.clear_cpu_batch_size();
  if (own.has_requires_()) chosen.settings.clear_requires_();
  chosen.settings.MergeFrom(own);
  return chosen;
}

}  // namespace

const std::map<std::string, v1::BatchSpec>& Suites() {
  static const auto* const kSuites = new auto(ReadSuites());
  return *kSuites;
}

bool NameMatches(std::string_view glob, std::string_view model) {
  return GlobMatches(glob, model) || GlobMatches(glob, model.substr(model.find('/') + 1));
}

std::vector<ChosenModel> ModelsOf(const v1::BatchSpec& batch) {
  std::vector<std::string> names(batch.models().begin(), batch.models().end());
  for (const std::string& suite : batch.suite()) {
    const auto& models = Suites().at(suite).models();
    names.insert(names.end(), models.begin(), models.end());
  }
  std::map<std::string, v1::ModelSettings> settings;
  for (const v1::ModelSettings& each : batch.model_settings()) settings.emplace(each.model(), each);
  std::vector<ChosenModel> chosen;
  std::set<std::string> seen;
  for (const std::string& name : names) {
    const bool included = batch.include().empty() || MatchesAny(batch.include(), name);
    if (included && !MatchesAny(batch.exclude(), name) && seen.insert(name).second) {
      v1::ModelSettings own = std::move(settings[name]);
      own.set_model(name);
      chosen.push_back(WithSuiteDefaults(own, batch));
    }
  }
  return chosen;
}

}  // namespace tandem
