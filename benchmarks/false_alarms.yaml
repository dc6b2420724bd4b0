# Correct programs, so every verdict should be a pass: tandem run benchmarks/false_alarms.yaml
name: false alarms
models:
  - timm/test_resnet
  - timm/test_efficientnet
  - timm/test_nfnet
  - timm/test_byobnet
  - timm/test_convnext
  - timm/resnet10t
  - timm/test_vit
  - huggingface/bert-tiny
  - huggingface/gpt2-tiny
  - huggingface/llama-tiny
  - huggingface/t5-tiny
  - huggingface/bart-tiny
backends: inductor
dtypes: [float32, bfloat16]
modes: [training, inference]
devices: cpu
batch_size: 2
threads: 1
# Time the jobs, as briefly as possible, because tandem also checks the timed calls.
max_seconds: 0.5
