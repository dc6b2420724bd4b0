"""The random state that every subject starts from."""

from __future__ import annotations

import random
import sys

import torch

_SEED = 1337


def reseed() -> None:
    random.seed(_SEED)
    torch.manual_seed(_SEED)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(_SEED)
