name: The timm vision models of PyTorch's compiler benchmarks
models:
  - {model: timm/beit_base_patch16_224, batch_size: 64, cpu_batch_size: 2}
  - {model: timm/convnextv2_nano.fcmae_ft_in22k_in1k, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/deit_base_distilled_patch16_224, batch_size: 64, cpu_batch_size: 2}
  - {model: timm/deit_tiny_patch16_224.fb_in1k, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/dm_nfnet_f0, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/ghostnet_100, batch_size: 512, cpu_batch_size: 2}
  - {model: timm/inception_v3, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/inception_v3.tf_adv_in1k, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/mobilenetv2_100, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/mobilenetv3_large_100, batch_size: 512, cpu_batch_size: 2}
  - {model: timm/mobilevit_s, batch_size: 64, cpu_batch_size: 2}
  - {model: timm/nfnet_l0, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/repvgg_a2, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/swin_base_patch4_window7_224, batch_size: 64, cpu_batch_size: 2}
  - {model: timm/tf_efficientnet_b0, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/visformer_small, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/vit_base_patch14_dinov2.lvd142m, batch_size: 128, cpu_batch_size: 2}
  - {model: timm/vit_base_patch16_siglip_256, batch_size: 128, cpu_batch_size: 2}
