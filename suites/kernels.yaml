name: "The row-wise layers of language models, forward and backward"
models:
  - kernel/cross_entropy
  - kernel/cross_entropy_backward
  - kernel/softmax
  - kernel/softmax_backward
  - kernel/rmsnorm
  - kernel/rmsnorm_backward
  - kernel/layernorm
  - kernel/layernorm_backward
