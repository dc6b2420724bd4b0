# What `scripts/check-full deploy` runs. It is apart from environment.yml so that users never
# download it.
name: tandem-deploy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - etcd=3.4.16
  - kubernetes-client=1.34.3
  - kubernetes-helm=4.2.0
  - kubernetes-server=1.34.3
  - prometheus=2.34.0
