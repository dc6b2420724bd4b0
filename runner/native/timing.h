// Takes samples, as timing.py does.
#ifndef TANDEM_RUNNER_NATIVE_TIMING_H_
#define TANDEM_RUNNER_NATIVE_TIMING_H_

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "runner/native/inputs.h"
#include "runner/native/json.h"
#include "runner/native/program.h"

namespace tandem::native {

// Seconds on CLOCK_MONOTONIC.
double Now();

class Timer {
 public:
  // With `cold_cache`, each call on an accelerator starts with nothing in its L2 cache.
  Timer(c10::Device device, bool cold_cache);

  // Returns a TimeReply.
  Json Sample(Program& program, Inputs& inputs, uint32_t calls);

 private:
  Json TimeTogether(Program& program, uint32_t calls) const;
  Json TimeRestoring(Program& program, Inputs& inputs, uint32_t calls) const;
  Json TimeCold(Program& program, Inputs& inputs, uint32_t calls);

  c10::Device device_;
  // Zeroing it flushes the cache.
  at::Tensor flusher_;
};

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_TIMING_H_
