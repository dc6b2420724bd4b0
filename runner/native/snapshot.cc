#include "runner/native/snapshot.h"

#include <cstring>

namespace tandem::native {

at::Tensor Dense(const at::Tensor& tensor) {
  const at::Tensor strided = tensor.layout() == at::kStrided ? tensor : tensor.to_dense();
  return strided.detach().resolve_conj().resolve_neg().contiguous().cpu();
}

at::Tensor Unexpanded(const at::Tensor& tensor) {
  at::Tensor view = tensor.detach();
  for (int64_t dimension = 0; dimension < view.dim(); ++dimension) {
    if (view.stride(dimension) == 0 && view.size(dimension) > 1)
      view = view.narrow(dimension, 0, 1);
  }
  return view;
}

void Overwrite(const at::Tensor& target, at::Tensor source) {
  // An expanded dimension can be written only once.
  const at::Tensor written = Unexpanded(target);
  for (int64_t dimension = 0; dimension < written.dim(); ++dimension) {
    source = source.narrow(dimension, 0, written.size(dimension));
  }
  written.copy_(source);
}

Snapshot::Snapshot(const at::Tensor& tensor)
    : tensor_(tensor),
      view_(tensor.detach()),
      values_(Dense(Unexpanded(tensor)).clone()),
      version_(tensor._version()) {}

bool Snapshot::WasReshaped() const {
  return tensor_.sizes() != view_.sizes() || tensor_.strides() != view_.strides();
}

bool Snapshot::Differs() const {
  if (WasReshaped()) return true;
  // Compare bytes, so that a NaN equals itself.
  return values_.numel() != 0 && std::memcmp(Dense(Unexpanded(tensor_)).const_data_ptr(),
                                             values_.const_data_ptr(), values_.nbytes()) != 0;
}

void Snapshot::Restore() {
  if (WasReshaped()) tensor_.set_data(view_);
  Overwrite(tensor_, values_);
  version_ = tensor_._version();
}

void Snapshot::RestoreIfChanged() {
  if (WasWritten() || Differs()) Restore();
}

}  // namespace tandem::native
