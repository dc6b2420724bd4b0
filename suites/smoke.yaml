name: A few tiny models that need no network, to check an installation
models:
  - huggingface/bert-tiny
  - tandem/gpt2-speedrun-tiny
  - timm/test_resnet
  - torchvision/squeezenet1_1
  - op/add
