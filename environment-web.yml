# What bundles the dashboard. It is apart from environment.yml because the program does not need it
# to run.
name: tandem-web
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=24.16.0
