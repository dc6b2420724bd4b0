#!/bin/bash
# Creates a virtual environment from wheels: a published release, or CI's build of the commit.
#
#   --provision 'wheel.sh timm==COMMIT'                    one package, over the default environment
#   --provision 'wheel.sh /artifacts/COMMIT'               every wheel in that folder
#   --provision 'wheel.sh --alone torch==COMMIT numpy'     with nothing of the default environment
#
# The word COMMIT in an argument stands for the commit. Other options are passed to pip.
set -euo pipefail

alone=false
if [[ $1 == --alone ]]; then alone=true && shift; fi
commit=${*: -2:1} dir=${*: -1}
base=${TANDEM_DEFAULT_PYTHON:-python3}

wanted=()
for word in "${@:1:$#-2}"; do
  word=${word//COMMIT/$commit}
  if [[ $word == /* && -d $word ]]; then wanted+=("$word"/*.whl); else wanted+=("$word"); fi
done

"$base" -m venv "$dir"
if ! $alone; then
  # Unlike --system-site-packages, this also works if the base is a virtual environment itself.
  packages=$("$dir/bin/python" -c 'import site; print(site.getsitepackages()[0])')
  "$base" -c 'import site; print(f"import site; [*map(site.addsitedir, {site.getsitepackages()})]")' \
    >"$packages/default-environment.pth"
  # Force the install, or pip would accept the default environment's copy of the same version.
  "$dir/bin/python" -m pip install --ignore-installed --no-deps "${wanted[@]}"
fi
"$dir/bin/python" -m pip install "${wanted[@]}"
