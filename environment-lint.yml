# What scripts/lint runs. It is apart from environment.yml so that users never download it.
name: tandem-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - actionlint=1.7.12
  - buf=1.66.0
  - check-jsonschema=0.35.0
  # The compiler brings the built-in headers, such as stddef.h, that clang-tidy needs.
  - clang-22=22.1.0
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - mypy=1.20.0
  - python=3.14.8
  - ruff=0.16.9
  - shellcheck=0.11.0
  # The types of what the Python client imports.
  - hatchling=1.32.4
  - pandas-stubs=3.0.0.260204
  - types-protobuf=7.34.1.20260518
