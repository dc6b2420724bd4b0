"""Walks nested inputs and outputs."""

from __future__ import annotations

import dataclasses
import enum
import numbers
from collections import deque
from collections.abc import Iterator, Mapping
from types import ModuleType

import torch

_NEVER_OPENED = (torch.Tensor, torch.nn.Module, enum.Enum, ModuleType, type, numbers.Number, str)


def _label(key: object) -> str:
    if isinstance(key, str) and key.isidentifier():
        return f".{key}"
    return f"[{key!r}]" if isinstance(key, (str, int, float, tuple, enum.Enum)) else "[...]"


def _children(value: object) -> list[tuple[str, object]]:
    """Named alike for like containers, since backends turn lists into tuples and the like."""
    if isinstance(value, _NEVER_OPENED):
        return []
    if isinstance(value, (tuple, list, deque)):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        members = dict(value)
    elif dataclasses.is_dataclass(value):
        members = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        # Objects such as key-value caches also note their dtype and device, which are not results.
        members = {
            name: member
            for name, member in getattr(value, "__dict__", {}).items()
            if not isinstance(member, (torch.dtype, torch.device))
        }
    return sorted(((_label(key), item) for key, item in members.items()), key=lambda pair: pair[0])


def leaves(
    name: str, value: object, ancestors: tuple[int, ...] = ()
) -> Iterator[tuple[str, object]]:
    """Yields all that has nothing inside it, with names such as `name.logits[0]`."""
    children = [] if id(value) in ancestors else _children(value)
    if not children:
        yield name, value
    for label, child in children:
        yield from leaves(name + label, child, (*ancestors, id(value)))


def tensors_in(name: str, value: object) -> dict[str, torch.Tensor]:
    return {path: leaf for path, leaf in leaves(name, value) if isinstance(leaf, torch.Tensor)}
