// Runs an operator's CPU kernel in place of its CUDA kernel, on the same memory.

#ifndef TANDEM_TESTS_GPU_SIMULATOR_EMULATION_H_
#define TANDEM_TESTS_GPU_SIMULATOR_EMULATION_H_

#include <ATen/core/dispatch/Dispatcher.h>

namespace simulator {

// Runs `op` as a boxed kernel. Computes the results at once, stores them with PyTorch's CUDA
// allocator, and occupies the current stream for as long as moving their bytes would take.
void Emulate(const c10::OperatorHandle& op, torch::jit::Stack* stack);

}  // namespace simulator

#endif  // TANDEM_TESTS_GPU_SIMULATOR_EMULATION_H_
