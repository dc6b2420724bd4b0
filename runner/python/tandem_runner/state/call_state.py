"""Restores the caches, lists and buffers that a call changes in its inputs and its module.

Each such value is a slot. A slot's name is a path, `ROOT/0/2`, and is equal in every subject.
"""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any, Protocol

import torch

from tandem_runner.state.snapshots import TensorSnapshot
from tandem_runner.tensor_utils import nesting, tensors

# The root of the slots in a call's inputs. Each module attribute or buffer has its own root.
INPUTS = "(inputs)"

_MISSING = object()
# Objects nested deeper than this, such as a logger's members, seldom belong to the model.
_MAX_DEPTH = 8


class _Slot(Protocol):
    """A saved value that can be compared with the current value, and restored."""

    def differs(self) -> bool: ...

    def restore(self) -> None: ...


class _Attribute:
    """One entry of a module's attributes or buffers, which may not exist yet."""

    def __init__(self, members: dict[str, Any], name: str, value: object) -> None:
        self._members, self._name, self._value = members, name, value

    def differs(self) -> bool:
        return self._members.get(self._name, _MISSING) is not self._value

    def restore(self) -> None:
        if self._value is _MISSING:
            self._members.pop(self._name, None)
        else:
            self._members[self._name] = self._value


class _Contents:
    """The members of a list, deque, set or dict."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._saved: Any = dict(container) if isinstance(container, dict) else list(container)

    @staticmethod
    def _identities(container: Any) -> list[int]:
        members = [*container, *container.values()] if isinstance(container, dict) else container
        return list(map(id, members))

    def differs(self) -> bool:
        return self._identities(self._container) != self._identities(self._saved)

    def restore(self) -> None:
        if self.differs():
            self._container.clear()
            is_sequence = isinstance(self._container, (list, deque))
            (self._container.extend if is_sequence else self._container.update)(self._saved)


def _slots_in(
    name: str, value: object, seen: set[int], wanted: Collection[str] | None, depth: int = 0
) -> Iterator[tuple[str, _Slot]]:
    if id(value) in seen or depth > _MAX_DEPTH:
        return
    seen.add(id(value))
    is_wanted = wanted is None or name in wanted
    if isinstance(value, torch.Tensor):
        if is_wanted and tensors.is_plain(value) and not isinstance(value, torch.nn.Parameter):
            yield name, TensorSnapshot(value)
        return
    members = nesting.children(value)
    if is_wanted and isinstance(value, (list, deque, set, dict)):
        yield name, _Contents(value)
    elif is_wanted and nesting.can_open(value) and hasattr(value, "__dict__"):
        yield name, _Contents(vars(value))
    for position, (_, member) in enumerate(members):
        yield from _slots_in(f"{name}/{position}", member, seen, wanted, depth + 1)


def root_of(slot: str) -> str:
    return slot.partition("/")[0]


def is_buffer(slot: str) -> bool:
    return ":buffer:" in root_of(slot)


class CallState:
    """A snapshot of the slots named in `wanted`, or of all slots if `wanted` is None."""

    def __init__(
        self, module: torch.nn.Module, inputs: object, wanted: Collection[str] | None = None
    ) -> None:
        self._slots: dict[str, _Slot] = {}
        self._owners: list[tuple[str, dict[str, Any], dict[str, Any]]] = []
        if wanted is not None and not wanted:
            return
        # Compiled code may update a tensor in slot where eager assigns a new one.
        wanted = wanted and {*wanted, *(f"{name}/" for name in wanted)}
        seen: set[int] = set()
        self._slots.update(_slots_in(INPUTS, inputs, seen, wanted))
        for prefix, owner in module.named_modules():
            for kind, members in (("attribute", vars(owner)), ("buffer", owner._buffers)):
                # A scripted module keeps its members in LibTorch, not in a dict.
                if isinstance(members, dict):
                    self._owners.append((f"{prefix}:{kind}:", members, copy.copy(members)))
                for name, value in members.items():
                    if name not in tensors.MODULE_INTERNALS:
                        root = f"{prefix}:{kind}:{name}"
                        self._slots.update(_slots_in(f"{root}/", value, seen, wanted))
        for slot in wanted or ():
            for start, members, saved in self._owners:
                if slot.startswith(start) and slot == root_of(slot):
                    name = slot.removeprefix(start)
                    self._slots[slot] = _Attribute(members, name, saved.get(name, _MISSING))
        if wanted is not None:
            self._owners = []

    def changes(self) -> dict[str, _Slot]:
        """Returns the slots that differ from the snapshot, by name."""
        changed = {name: slot for name, slot in self._slots.items() if slot.differs()}
        for start, members, saved in self._owners:
            for name in (members.keys() | saved.keys()) - tensors.MODULE_INTERNALS:
                attribute = _Attribute(members, name, saved.get(name, _MISSING))
                if attribute.differs():
                    changed[start + name] = attribute
        return changed

    def attributes(self) -> dict[str, object]:
        """Returns the saved values of the module's attributes and buffers, by slot name."""
        return {
            start + name: value for start, _, saved in self._owners for name, value in saved.items()
        }

    def restore_all(self) -> None:
        """Restores only the slots that have changed. Use it on a snapshot of all slots."""
        for slot in self.changes().values():
            slot.restore()

    def restore(self) -> None:
        for slot in self._slots.values():
            slot.restore()
