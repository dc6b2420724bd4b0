# tandem run examples/kernels.yaml --visualize kernels.svg
name: kernels
suite: kernels
shapes: long
dtypes: bfloat16
backends:
  - inductor
  - {name: tuned, backend: inductor, options: {coordinate_descent_tuning: true}}
  # Skipped where they are not installed.
  - liger
  - quack
