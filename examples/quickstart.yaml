# What does torch.compile gain over eager on two real models? Their weights are drawn from a seed,
# so nothing is downloaded. Every combination of the lists below is one job.
name: quickstart
models:
  - timm/resnet18
  - timm/mobilenetv2_100
backends: [inductor]
batch_size: 1
