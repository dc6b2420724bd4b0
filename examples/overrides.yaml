# A shared file of overrides: tandem run nightly.yaml --overrides examples/overrides.yaml

- match: {model: torchbench/phlippe_resnet, dtype: bfloat16, device: xpu}
  tolerance: 0.08
  reason: needs a looser bound in bfloat16, on XPU only

# Inference only: training uses aten._native_batch_norm_legit_functional instead, which without its
# decomposition gives NaN statistics in float16 on a CPU with PyTorch 2.13.
- match: {model: timm/botnet26t_256, dtype: float16, mode: inference}
  disable_decompositions: [aten.native_batch_norm, aten._native_batch_norm_legit_no_training]
  reason: each decomposed batch norm adds about 1e-5 to the RMS error

- match: {model: timm/convit_base}
  dynamo: {guard_nn_modules: true}
  reason: its attention keeps relative positions on the module, so recompiling for them is right

- match: {model: torchbench/vision_maskrcnn}
  dynamo: {guard_nn_modules: true}
  reason: its anchor generator replaces its anchors as it runs, so recompiling is right
