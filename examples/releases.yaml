# Two releases of PyTorch, head to head. docs/builds.md has the command.
name: releases
models:
  - timm/resnet18
  - timm/vit_tiny_patch16_224
  - torchvision/mobilenet_v3_small
  - torchvision/shufflenet_v2_x1_0
  - torchvision/squeezenet1_1
backends: [eager]
baseline: {commit: 2.10.0}
batch_size: 1
threads: 1
max_seconds: 10
