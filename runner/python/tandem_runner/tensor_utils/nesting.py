"""Walks nested inputs and outputs."""

from __future__ import annotations

import dataclasses
import enum
import numbers
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from types import MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import torch

_NEVER_OPENED = (torch.Tensor, torch.nn.Module, enum.Enum, ModuleType, type, numbers.Number, str)


class Access(NamedTuple):
    """One step of a path into a container: an attribute access or an index."""

    by_attribute: bool
    key: Any


Path = tuple[Access, ...]


def _label(key: object) -> str:
    if isinstance(key, str) and key.isidentifier():
        return f".{key}"
    return f"[{key!r}]" if isinstance(key, (str, int, float, tuple, enum.Enum)) else "[...]"


def _attributes(value: object) -> dict[str, Any]:
    slots = [
        name
        for kind in type(value).__mro__
        if "__slots__" in vars(kind)
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType) and hasattr(value, name)
    ]
    return {**{name: getattr(value, name) for name in slots}, **getattr(value, "__dict__", {})}


def can_open(value: object) -> bool:
    return not isinstance(value, _NEVER_OPENED)


def children(value: object) -> list[tuple[Access, object]]:
    """Returns a container's members. Lists and tuples are keyed alike, as backends swap them."""
    if not can_open(value):
        return []
    if isinstance(value, (tuple, list, deque)):
        return [(Access(False, index), item) for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        members = dict(value)
    elif dataclasses.is_dataclass(value):
        members = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        # Objects such as key-value caches also store their dtype and device, which are not results.
        members = {
            name: member
            for name, member in _attributes(value).items()
            if not isinstance(member, (torch.dtype, torch.device))
        }
    by_attribute = not isinstance(value, Mapping)
    return [(Access(by_attribute, key), members[key]) for key in sorted(members, key=_label)]


def walk(
    value: object,
    children_of: Callable[[object], list[tuple[Access, object]]] = children,
    path: Path = (),
    ancestors: tuple[int, ...] = (),
) -> Iterator[tuple[Path, object]]:
    """Yields each leaf with its path. An empty or recursive container counts as a leaf."""
    inside = [] if id(value) in ancestors else children_of(value)
    if not inside:
        yield path, value
    for access, child in inside:
        yield from walk(child, children_of, (*path, access), (*ancestors, id(value)))


def name_of(root: str, path: Path) -> str:
    """Formats a path, as in `root.logits[0]`."""
    return root + "".join(_label(access.key) for access in path)


def leaves(name: str, value: object) -> Iterator[tuple[str, object]]:
    return ((name_of(name, path), leaf) for path, leaf in walk(value))


def tensors_in(name: str, value: object) -> dict[str, torch.Tensor]:
    return {path: leaf for path, leaf in leaves(name, value) if isinstance(leaf, torch.Tensor)}
