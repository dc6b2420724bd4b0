// What a file's rows leave unsaid: commit, backend, suite, dtype, mode and device. Labels are held
// in a Record that has no figures.

#pragma once

#include <string>
#include <string_view>

#include "tandem/v1/record.pb.h"

namespace tandem {

// What a name such as inductor_no_cudagraphs_timm_models_amp_training_cuda_h100_accuracy.csv says.
v1::Record LabelsOfFileName(std::string_view path);

// The name that the dashboard's runs give a file of such rows. Empty if a part is not known.
std::string DashboardFileName(const v1::Record& record, std::string_view kind);

// From "cuda", "cuda:0", "h100" or "cuda_h100".
void SetDevice(std::string_view word, v1::Record& record);

// Fills in what `record` lacks.
void ApplyLabels(const v1::Record& labels, v1::Record& record);

// Spells dtype, mode, device and suite as tandem does, where it knows them.
void Respell(v1::Record& record);

// The harness's name for one of tandem's suites.
std::string HarnessSuite(const std::string& suite);

}  // namespace tandem
