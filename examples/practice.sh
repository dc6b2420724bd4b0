#!/bin/bash
# Usage: cd "$(examples/practice.sh)"
#
# Creates the git repository that the manual's walk-throughs use, in a new temporary folder, and
# prints its path. The repository holds a small PyTorch package. One of its commits slows a model,
# and another breaks a second model.
set -euo pipefail

if (($# != 0)); then
  echo "usage: $0" >&2
  exit 2
fi
examples=$(dirname -- "$(readlink -f -- "$0")")
folder=$(mktemp -d --tmpdir practice.XXXXXX)
cd -- "$folder"

# Fix the author and dates and ignore your git settings, so that commit ids match the manual's.
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_{AUTHOR,COMMITTER}_NAME=practice GIT_{AUTHOR,COMMITTER}_EMAIL=practice@example.invalid
day=10
commit() {
  export GIT_{AUTHOR,COMMITTER}_DATE="2026-01-$((day++))T12:00:00Z"
  git add --all
  git commit --quiet --message "$1"
}

git init --quiet --initial-branch main
git config user.name "$GIT_AUTHOR_NAME"
git config user.email "$GIT_AUTHOR_EMAIL"
printf '#!/bin/bash\nexec %q %q "$@"\n' "$examples/provision/git-checkout.sh" "$PWD" >build.sh
chmod +x build.sh
echo /build.sh >>.git/info/exclude
mkdir ci

cat >layers.py <<'END'
from torch import nn


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64))

    def forward(self, x):
        return x + self.body(x)


class Patches(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Conv2d(3, 32, kernel_size=4, stride=4)

    def forward(self, image):
        return self.embed(image).permute(0, 2, 3, 1).reshape(len(image), -1)
END
cat >ci/models.py <<'END'
import torch

import layers


def mlp():
    return layers.Mlp(), (torch.randn(128, 64),)


def patches():
    return layers.Patches(), (torch.randn(1, 3, 64, 64),)
END
cat >ci/nightly.yaml <<'END'
name: nightly
models: [file:models.py:mlp, file:models.py:patches]
backends: eager
threads: 1
precision: 0.05
max_seconds: 1
END
cat >ci/batch.yaml <<'END'
models: [file:models.py:mlp, file:models.py:patches]
backends: aot_eager
measures: accuracy
END
commit "Add two layers and their benchmarks"
git tag v1

echo "Layers to practise tandem on." >README
commit "Add a README"

sed -i 's/^from torch/import torch\n&/' layers.py
sed -i 's/x + self.body(x)/x + torch.cat([self.body(rows) for rows in x.split(4)])/' layers.py
commit "Feed the MLP a few rows at a time, to save memory"

echo "Run them with: tandem run ci/nightly.yaml" >>README
commit "Say how to run the benchmarks"
git tag v2

sed -i 's/\.reshape(/.view(/' layers.py
commit "Avoid a copy in Patches"

echo "The layers are in layers.py." >>README
commit "Say where the layers are"

git switch --quiet --create check-inputs
sed -i 's/^\( *\)def forward(self, x):/&\n\1    if x.isnan().any():\n\1        raise ValueError("NaN")/' layers.py
commit "Refuse inputs that hold NaN"
git switch --quiet main

pwd
