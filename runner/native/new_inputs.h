// Gives each timed call the input values that new_inputs.py does.
#ifndef TANDEM_RUNNER_NATIVE_NEW_INPUTS_H_
#define TANDEM_RUNNER_NATIVE_NEW_INPUTS_H_

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace tandem::native {

// One element of `hashed` in tensors.py.
uint32_t Hashed(int64_t place, int64_t seed);

class NewInputs {
 public:
  // The tensors must hold the user's values, and get them back when this object ends.
  explicit NewInputs(const std::vector<at::Tensor>& tensors);
  NewInputs(const NewInputs&) = delete;
  NewInputs& operator=(const NewInputs&) = delete;
  ~NewInputs();

  void Write(int64_t seed, int64_t index);

 private:
  struct Input {
    // Of integers, only the columns that change places.
    at::Tensor target;
    at::Tensor original;
    bool is_permuted = false;
    at::Tensor factors;
    // The first window of `factors`.
    at::Tensor window;
  };

  std::vector<Input> inputs_;
  int64_t seed_ = 0;
};

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_NEW_INPUTS_H_
