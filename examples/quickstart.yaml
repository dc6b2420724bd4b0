# What does torch.compile gain over eager on two real models? Their weights are drawn from a seed,
# so nothing is downloaded. Every combination of a model and a backend is one job.
name: quickstart
models:
  - {model: timm/resnet18, batch_size: 64, cpu_batch_size: 1}
  - {model: timm/mobilenetv2_100, batch_size: 64, cpu_batch_size: 1}
backends: [inductor, inductor_cudagraphs]
overrides:
  - match: {backend: inductor_cudagraphs}
    requires: {device: gpu}
