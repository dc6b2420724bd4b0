# The oldest PyTorch of conda-forge that `scripts/check-full pytorches` runs the archive against.
name: tandem-oldest
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx
  - numpy
  - python=3.10
  - pytorch-cpu=2.8.0
