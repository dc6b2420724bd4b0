name: nightly
models:
  - timm/resnet18
  - {model: huggingface/bert-tiny, batch_size: 2, requires: {device: h100, memory_gb: 8}}
  - file:models.py:build
backends:
  - eager
  - {backend: inductor, name: tuned, options: &options {mode: max-autotune, sizes: [1, true, null]}}
dtypes: [BF16, fp32]
batch_size: [1, auto]
baseline: {backend: eager, own_server: true}
priority: high
overrides:
  - match: {model: "timm/*", dtype: bf16, device: H100}
    tolerance: 0.01
    inductor: *options
    env: {SEED: 1}
    reason: |
      Two lines
      of it.
