// Writes new input values for each timed call, exactly as new_inputs.py does.
#ifndef TANDEM_RUNNER_NATIVE_NEW_INPUTS_H_
#define TANDEM_RUNNER_NATIVE_NEW_INPUTS_H_

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace tandem::native {

// Returns one element of the table that `hashed` in tensors.py computes.
uint32_t Hashed(int64_t place, int64_t seed);

class NewInputs {
 public:
  // The tensors must hold the user's values. The destructor restores those values.
  explicit NewInputs(const std::vector<at::Tensor>& tensors);
  NewInputs(const NewInputs&) = delete;
  NewInputs& operator=(const NewInputs&) = delete;
  ~NewInputs();

  void Write(int64_t seed, int64_t index);

 private:
  struct Input {
    // The tensor to write. For integers, it is a view of only the columns that are shuffled.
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
