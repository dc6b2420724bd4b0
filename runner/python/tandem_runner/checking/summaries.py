"""Forces a timed call's lazy outputs, and samples a few elements for the worker to compare.

runner/native/summaries.cc samples the same elements.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch.fx.immutable_collections import immutable_dict, immutable_list

from tandem_runner.channel import Message
from tandem_runner.checking import outputs
from tandem_runner.checking.sketches import Sampler
from tandem_runner.steps.step import Step
from tandem_runner.tensor_utils import tensors

_internals: Any = torch._C
_T = TypeVar("_T")
Leaves = list[tuple[str, object]]

# The limit applies once to a call's outputs, and once to its gradients or changed buffers.
_MAX_TENSORS = 4
# One element is sampled from each sixteenth of a tensor.
_ELEMENTS = 16
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter, tuple, list, dict, immutable_dict, immutable_list)


def type_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _hash(key: int) -> int:
    return (key * 0x9E3779B97F4A7C15 & 0xFFFFFFFFFFFFFFFF) >> 16


def key_of(draw: Message, later: int = 0) -> int:
    """Returns the sampling key of the call that comes `later` calls after the draw's first."""
    return int(draw["seed"] + (draw.get("index", 0) + later) // 2)


def sampler_of(draw: Message) -> Sampler:
    return lambda tensor: _elements(tensor.detach(), _hash(key_of(draw)))[1]


def _pick_tensors(items: Sequence[_T], hashed: int) -> Sequence[_T]:
    if len(items) <= _MAX_TENSORS:
        return items
    return [items[(hashed + i) % len(items)] for i in range(_MAX_TENSORS)]


def _as_json(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


class Summarizer:
    """Turns a timed call's result into a CallSummary message."""

    def __init__(self, step: Step, eager_types: Collection[str]) -> None:
        self._step = step
        self._finished_types = {*eager_types, *map(type_name, _PLAIN_TYPES)}

    def _may_be_lazy(self, kind: type) -> bool:
        return issubclass(kind, Iterator) or type_name(kind) not in self._finished_types

    def collect(self, returned: object) -> tuple[Leaves, bool]:
        """Returns a call's leaves, and whether collecting them may have run deferred work.

        An iterator may defer work, and so may any type that eager does not return.
        """
        named = self._step.outputs(returned)
        if len(named) == 1 and type(returned) is torch.Tensor and not returned.is_nested:
            return named, False
        types: set[type] = set()
        leaves = [leaf for name, value in named for leaf in outputs.evaluate(name, value, types)]
        if not any(map(self._may_be_lazy, types)):
            return leaves, False
        for index, (name, leaf) in enumerate(leaves):
            if isinstance(leaf, torch.Tensor) and self._may_be_lazy(type(leaf)):
                leaves[index] = name, outputs.readable(name, leaf)
        return leaves, True

    def summarize(self, leaves: Leaves, state: list[tuple[str, torch.Tensor]], key: int) -> Message:
        """Returns a CallSummary. `key` picks the tensors and their elements."""
        hashed = _hash(key)
        returned = [
            (name, tensor, 1.0)
            for name, leaf in leaves
            if (tensor := outputs.as_tensor(leaf)) is not None
        ]
        others = self._step.side_effects() or [(name, tensor, 1.0) for name, tensor in state]
        chosen = [*_pick_tensors(returned, hashed), *_pick_tensors(others, hashed)]
        return {"outputs": [_sample(*output, hashed) for output in chosen]}


def _sample(name: str, tensor: torch.Tensor, scale: float, hashed: int) -> Message:
    tensor = outputs.readable(name, tensor)
    # Disable dispatch modes: a mode that the backend left on could defer its work until now.
    with _internals.DisableTorchFunction(), _internals._DisableTorchDispatch():
        count, values = _elements(tensor.detach(), hashed)
    return {"name": name, "elements": count, "values": [_as_json(v / scale) for v in values]}


def _elements(tensor: torch.Tensor, hashed: int) -> tuple[int, list[float]]:
    """Returns the number of elements, and a few of them."""
    if tensor.layout != torch.strided:
        tensor = tensors.dense(tensor)
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    elif tensor.dtype in (torch.uint16, torch.uint32, torch.uint64):
        tensor = tensor.double()
    count = tensor.numel()
    if count <= _ELEMENTS:
        return count, tensor.flatten().tolist()
    step = count // _ELEMENTS
    start = hashed % count
    # Shift each position by a different amount, as equal steps could stay in one column.
    positions = [(start + i * step + (hashed >> i) % step) % count for i in range(_ELEMENTS)]
    return count, tensor.take(torch.tensor(positions, device=tensor.device)).tolist()
