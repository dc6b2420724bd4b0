# The newest PyTorch of conda-forge that `scripts/check-full pytorches` runs the archive against.
name: tandem-newest
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx
  - numpy
  - python=3.13
  - pytorch-cpu=2.14.1
