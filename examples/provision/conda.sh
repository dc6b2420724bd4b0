#!/bin/bash
# Creates a conda environment from conda-forge. The "commit" is a package version.
#
#   --provision conda.sh                                   PyTorch for the CPU, and its vision models
#   --provision 'conda.sh pytorch-gpu=COMMIT transformers gxx'
#
# The word COMMIT in a package stands for the version. Inductor needs gxx.
set -euo pipefail

commit=${*: -2:1} dir=${*: -1}
packages=("${@:1:$#-2}")
if ((${#packages[@]} == 0)); then
  packages=(python=3.12 pytorch-cpu==COMMIT torchvision timm gxx)
fi

tool=$(type -P micromamba || type -P mamba || type -P conda) || {
  echo "error: none of micromamba, mamba and conda is on PATH" >&2
  # Status 75 tells the worker that the commit is not to blame.
  exit 75
}
# Some of these tools refuse a folder that already exists.
rmdir -- "$dir"
exec "$tool" create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge \
  "${packages[@]//COMMIT/$commit}"
