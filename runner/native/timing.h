// Times the calls of one sample, as timing.py does.
#ifndef TANDEM_RUNNER_NATIVE_TIMING_H_
#define TANDEM_RUNNER_NATIVE_TIMING_H_

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <cstdint>

#include "runner/native/json.h"
#include "runner/native/program.h"

namespace tandem::native {

// Returns the seconds on CLOCK_MONOTONIC.
double Now();

class Timer {
 public:
  // With `cold_cache`, each call on an accelerator starts with nothing in its L2 cache.
  Timer(c10::Device device, bool cold_cache);

  // A hook takes the number of a call, and is not timed.
  using Hook = c10::function_ref<void(uint32_t)>;

  // Takes a TimeRequest, and returns fields of a TimeReply.
  Json Sample(Program& program, const Json& request, Hook before, Hook after);

 private:
  // Returns the seconds per call, including `before`. Waits for the device only at the end.
  double TimePipelined(Program& program, uint32_t calls, uint32_t lead_in, Hook before);

  c10::Device device_;
  // Zeroing this buffer flushes the cache.
  at::Tensor flush_buffer_;
};

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_TIMING_H_
