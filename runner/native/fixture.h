// Reads the tensors that a Python subject has stored.
#ifndef TANDEM_RUNNER_NATIVE_FIXTURE_H_
#define TANDEM_RUNNER_NATIVE_FIXTURE_H_

#include <ATen/core/Tensor.h>

#include <set>
#include <string>
#include <utility>
#include <vector>

namespace tandem::native {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

// Reads the dict of tensors that torch.save wrote, and casts and moves them as storages.py does:
// strides, storage offsets and shared storages are kept. The tensors named in `keep_dtype` are
// moved but not cast.
NamedTensors ReadFixture(const std::string& path, const std::string& dtype, c10::Device device,
                         const std::set<std::string>& keep_dtype = {});

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_FIXTURE_H_
