"""Gives every subject the same random numbers."""

from __future__ import annotations

import pickle
import random
import sys

import torch

from tandem_runner import tensors
from tandem_runner.devices import Device

_SEED = 1337


def reseed(offset: int = 0) -> None:
    random.seed(_SEED + offset)
    torch.manual_seed(_SEED + offset)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(_SEED + offset)


def state(device: Device) -> list[tuple[int, ...]]:
    """Returns a value that changes when PyTorch draws a random number."""
    states = [torch.get_rng_state()]
    if device.torch_device.type != "cpu":
        states.append(torch.get_device_module(device.torch_device.type).get_rng_state())
    return [tensors.fingerprint(state) for state in states]


def other_state() -> object:
    """Returns a value that changes when Python or NumPy draws a random number."""
    numpy = sys.modules.get("numpy")
    return random.getstate(), numpy and pickle.dumps(numpy.random.get_state())
