#!/bin/bash
# Builds your own package at a commit, on top of the default environment and its PyTorch.
#
#   --provision 'git-checkout.sh /srv/git/mine.git'        any path or address that git can clone
#
# If the repository has a pyproject.toml or a setup.py, pip installs it and its build tools, but not
# its dependencies. Otherwise its top folder and src/ are put on Python's path.
set -euo pipefail

if (($# != 3)); then
  echo "usage: $0 REPOSITORY COMMIT DIR" >&2
  exit 2
fi
repository=$1 commit=$2 dir=$3
source=$dir/source
base=${TANDEM_DEFAULT_PYTHON:-python3}
export GIT_TERMINAL_PROMPT=0

# Status 75 tells the worker that the commit is not to blame.
git clone --quiet --no-checkout -- "$repository" "$source" || exit 75
if git -C "$source" show-ref --quiet --verify "refs/remotes/origin/$commit"; then
  echo "error: $commit is a branch, whose cached build would go stale; give a commit id" >&2
  exit 1
fi
if ! id=$(git -C "$source" rev-parse --quiet --verify "$commit^{commit}"); then
  # A pull request's commit is on no branch.
  git -C "$source" fetch --quiet origin "$commit" || exit 75
  id=FETCH_HEAD
fi
git -C "$source" checkout --quiet --detach "$id"
git -C "$source" submodule --quiet update --init --recursive || exit 75

"$base" -m venv --without-pip "$dir"
packages=$("$dir/bin/python" -c 'import site; print(site.getsitepackages()[0])')
# Python reads these files in the order of their names, so the commit's code comes first.
"$base" -c 'import site; print(f"import site; [*map(site.addsitedir, {site.getsitepackages()})]")' \
  >"$packages/zz-default-environment.pth"

# Lists the build tools that are not installed in any version. Obeying pins could replace PyTorch.
missing_build_tools() {
  "$dir/bin/python" - "$source/pyproject.toml" <<'END'
import re
import sys
from importlib.metadata import distributions

try:
    import tomllib
except ImportError:
    from pip._vendor import tomli as tomllib

with open(sys.argv[1], "rb") as file:
    for wanted in tomllib.load(file).get("build-system", {}).get("requires", []):
        if not any(distributions(name=re.match(r"[\w.-]*", wanted.strip())[0])):
            print(wanted)
END
}

if [[ -e $source/pyproject.toml ]]; then
  missing_build_tools | xargs --no-run-if-empty --delimiter '\n' "$dir/bin/python" -m pip install --
fi
if [[ -e $source/pyproject.toml || -e $source/setup.py ]]; then
  # Build without isolation, so that an extension compiles against the PyTorch that will load it.
  "$dir/bin/python" -m pip install --no-build-isolation --no-deps --ignore-installed "$source"
else
  printf '%s\n' "$source" "$source/src" >"$packages/commit.pth"
fi
