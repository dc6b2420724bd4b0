"""Switches a model between training mode and eval mode."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def switch(module: torch.nn.Module, *, training: bool) -> None:
    """Sets the mode.

    A submodule in eval mode under a training root is frozen, and stays in eval.
    """
    keeps_frozen = training and module.training
    frozen = [child for child in module.modules() if keeps_frozen and not child.training]
    module.train(training)
    for child in frozen:
        child.training = False


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Puts the module in eval mode, and afterwards restores the mode of each submodule."""
    before = [(child, child.training) for child in module.modules()]
    module.eval()
    yield
    module.train(before[0][1])
    for child, training in before:
        child.training = training
