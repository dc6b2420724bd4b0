// Suites: the files of suites/, which are batch files that list models.

#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/embedded_file.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

std::span<const EmbeddedFile> SuiteFiles();

// By name. A suite's `name` field describes it.
const std::map<std::string, v1::BatchSpec>& Suites();

// The glob may leave out the model's family.
bool NameMatches(std::string_view glob, std::string_view model);

struct ChosenModel {
  v1::ModelSettings settings;
  // Empty for a model that no suite of the batch has.
  std::string suite;
};

// The batch's own models and then its suites', without those that its globs leave out. A built-in
// model has its suite's requirements however it was chosen.
std::vector<ChosenModel> ModelsOf(const v1::BatchSpec& batch);

}  // namespace tandem
