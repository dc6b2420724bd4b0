name: Classification, segmentation, video and detection from torchvision
models:
  - {model: torchvision/alexnet, batch_size: 128, cpu_batch_size: 2}
  - {model: torchvision/convnext_tiny, batch_size: 64, cpu_batch_size: 2}
  - {model: torchvision/densenet121, batch_size: 64, cpu_batch_size: 2}
  - {model: torchvision/efficientnet_b0, batch_size: 64, cpu_batch_size: 2}
  - {model: torchvision/mobilenet_v3_large, batch_size: 128, cpu_batch_size: 2}
  - {model: torchvision/regnet_y_400mf, batch_size: 128, cpu_batch_size: 2}
  - {model: torchvision/resnet50, batch_size: 64, cpu_batch_size: 2}
  - {model: torchvision/shufflenet_v2_x1_0, batch_size: 128, cpu_batch_size: 2}
  - {model: torchvision/swin_t, batch_size: 64, cpu_batch_size: 2}
  - {model: torchvision/vit_b_32, batch_size: 64, cpu_batch_size: 2}
  # Segmentation.
  - {model: torchvision/deeplabv3_mobilenet_v3_large, batch_size: 32, cpu_batch_size: 2}
  - {model: torchvision/lraspp_mobilenet_v3_large, batch_size: 32, cpu_batch_size: 2}
  # Video. RAFT is left out, since it cannot run in float16, the default on a GPU.
  - {model: torchvision/r3d_18, batch_size: 16, cpu_batch_size: 1}
  # Detection.
  - {model: torchvision/maskrcnn_resnet50_fpn, batch_size: 2, cpu_batch_size: 1}
  - {model: torchvision/ssdlite320_mobilenet_v3_large, batch_size: 16, cpu_batch_size: 2}
