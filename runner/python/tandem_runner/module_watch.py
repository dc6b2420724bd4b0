"""Detects changes to a module's parameters and buffers, and to a call's inputs."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from tandem_runner import tensors
from tandem_runner.channel import Message

_MAX_CHANGES = 100
_OTHER_VALUES = "has other values"


@dataclass(frozen=True)
class _Seen:
    type_name: str
    form: str
    fingerprint: tuple[int, ...] | None


def _see(tensor: torch.Tensor) -> _Seen:
    if not tensors.is_plain(tensor):
        type_name = type(tensor).__name__
        is_meta = tensor.is_meta and type(tensor) in (torch.Tensor, torch.nn.Parameter)
        return _Seen("meta tensor" if is_meta else type_name, "", None)
    form = f"{tensor.dtype} {list(tensor.shape)} on {tensor.device}".removeprefix("torch.")
    return _Seen("tensor", form, tensors.fingerprint(tensor))


def _change(before: _Seen | None, after: _Seen | None) -> str:
    if before is None:
        return "was added"
    if after is None:
        return "was removed"
    if after.type_name != before.type_name:
        return f"was replaced by a {after.type_name}"
    if after.form != before.form:
        return f"was {before.form} and is now {after.form}"
    return _OTHER_VALUES if after.fingerprint != before.fingerprint else ""


class ModuleWatch:
    """Compares a module's parameters and buffers with their state at construction."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._module = module
        self._before = self._look()

    def _look(self) -> dict[str, _Seen]:
        return {name: _see(tensor) for name, tensor in tensors.registered(self._module).items()}

    def _changes(self) -> dict[str, str]:
        after = self._look()
        names = {**self._before, **after}
        return {name: _change(self._before.get(name), after.get(name)) for name in names}

    def changes(self) -> list[Message]:
        """Returns ModuleChange messages."""
        found = [{"name": name, "change": how} for name, how in self._changes().items() if how]
        return found[:_MAX_CHANGES]

    def with_other_values(self) -> list[str]:
        return [name for name, how in self._changes().items() if how == _OTHER_VALUES]
