// What the names of PyTorch's tables, and the names in them, mean in tandem's terms.

#pragma once

#include <string>
#include <string_view>

#include "tandem/v1/job.pb.h"

namespace tandem::expectations {

// The jobs that a table of expected accuracy is for, by a path such as
// "rocm/dynamic_inductor_timm_training.csv". What the path leaves unsaid is open.
v1::Override::Match ScopeOfTable(const std::string& path);

// Whether `name` is the job's model, with or without its family, or is MODEL_BACKEND[_gpu]. Where
// it `counts_compiling`, "eager" is also torch.compile's backend of that name.
bool MatchesName(const v1::Job& job, std::string_view name, bool counts_compiling);

// Such as "resnet18" for timm/resnet18, and "add_loop" for file:add_loop.py:build.
std::string ShortName(const std::string& model);

// Such as "add_loop_inductor_gpu".
std::string BenchmarkName(const v1::Job& job);

}  // namespace tandem::expectations
