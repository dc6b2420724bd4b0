# What `scripts/check-full fuzz` compiles with. It is apart from environment.yml so that users never
# download it.
name: tandem-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22.1.0
  - compiler-rt=22.1.0
