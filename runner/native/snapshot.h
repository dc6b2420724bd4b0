// Saves a tensor, and restores it after a call has changed it.
#ifndef TANDEM_RUNNER_NATIVE_SNAPSHOT_H_
#define TANDEM_RUNNER_NATIVE_SNAPSHOT_H_

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace tandem::native {

// Returns the same values on the host, in row-major order and without gaps.
at::Tensor Dense(const at::Tensor& tensor);

// Returns a detached view in which each expanded dimension has one element.
at::Tensor Unexpanded(const at::Tensor& tensor);

// Copies values in place, so that views of the target stay valid.
void Overwrite(const at::Tensor& target, at::Tensor source);

class Snapshot {
 public:
  explicit Snapshot(const at::Tensor& tensor);

  // Checks the version counter, which is free but misses writes by compiled code.
  bool WasWritten() const { return tensor_._version() != version_; }
  bool Differs() const;
  void Restore();
  void RestoreIfChanged();

 private:
  bool WasReshaped() const;

  at::Tensor tensor_;
  // The view remembers the shape and strides, which operations such as `unsqueeze_` change.
  at::Tensor view_;
  at::Tensor values_;
  int64_t version_;
};

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_SNAPSHOT_H_
