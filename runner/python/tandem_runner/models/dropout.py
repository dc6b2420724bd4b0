"""Turns off a built-in model's randomness, since compilers draw other numbers than eager does."""

from __future__ import annotations

import functools
import re

import torch

_RATE = re.compile(r"drop(?!.*(scale|size))|stochastic_depth|jitter_noise|^mask_.*_prob$")
# Pure dropout layers are recognised by class name, and give their rate a generic name.
_DROPPING_LAYER = re.compile(r"Drop|StochasticDepth")
_RATES_OF_DROPPING_LAYERS = ("p", "prob")


def zero_rates(owner: object) -> None:
    """Sets the dropout rates of a layer or a configuration object to zero."""
    only_drops = _DROPPING_LAYER.search(type(owner).__name__)
    for name, value in list(vars(owner).items()):
        is_rate = _RATE.search(name) or (only_drops and name in _RATES_OF_DROPPING_LAYERS)
        if is_rate and isinstance(value, float):
            setattr(owner, name, 0.0)


def _train_children(layer: torch.nn.Module, mode: bool = True) -> torch.nn.Module:
    for child in layer.children():
        child.train(mode)
    return layer


def turn_off(module: torch.nn.Module) -> None:
    for layer in module.modules():
        zero_rates(layer)
        config = getattr(layer, "config", None)
        if hasattr(config, "__dict__"):
            zero_rates(config)
        if hasattr(layer, "layerdrop"):
            # In training mode the layer would branch on a random number, even at a rate of zero.
            layer.training = False
            vars(layer)["train"] = functools.partial(_train_children, layer)
