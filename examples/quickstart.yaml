# Two small real architectures, built with seeded weights, so nothing is downloaded.
# Every combination below is one job: eight in all.
name: quickstart
models:
  - timm/test_resnet
  - huggingface/bert-tiny
# Each is compared with eager, so eager's own speedup shows the noise: it should be 1.
backends: [eager, inductor]
dtypes: [float32, bfloat16]
batch_size: 1
# Loose, to finish soon: timing stops once the speedup is known to ±5%, or after 3 seconds.
precision: 0.05
max_seconds: 3
