// Chooses a batch's models. A suite is a batch file in suites/ that lists models.

#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/embedded_file.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

std::span<const EmbeddedFile> SuiteFiles();

// Returns the suites by name. A suite's `name` field holds its description.
const std::map<std::string, v1::BatchSpec>& Suites();

// Matches a glob against a model's name, with or without the model's family.
bool NameMatches(std::string_view glob, std::string_view model);

struct ChosenModel {
  v1::ModelSettings settings;
  // The first of the batch's suites that has the model, or "".
  std::string suite;
};

// Returns the batch's own models and then its suites' models, filtered by `include` and `exclude`.
// A built-in model has its suite's requirements even if the batch names the model directly.
std::vector<ChosenModel> ModelsOf(const v1::BatchSpec& batch);

}  // namespace tandem
