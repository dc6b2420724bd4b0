# Runs every CPU backend on one real model: tandem run benchmarks/backends.yaml
name: backends
models: huggingface/bert-tiny
backends:
  - eager
  - dynamo_eager
  - aot_eager
  - inductor
  - inductor_cpp_wrapper
  - inductor_dynamic
  - inductor_freezing
  - inductor_max_autotune
  - export
  - aot_inductor
  - torchscript
  - libtorch_aoti
  - libtorch_jit
devices: cpu
threads: 1
precision: 0.05
max_seconds: 2
