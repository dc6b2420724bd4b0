"""Detects changes to a module's parameters and buffers, and to a call's inputs."""

from __future__ import annotations

import json
from dataclasses import dataclass

import torch

from tandem_runner.channel import Message
from tandem_runner.loading.workload import Workload
from tandem_runner.state.snapshots import InputSnapshot
from tandem_runner.tensor_utils import tensors

_MAX_CHANGES = 100
_OTHER_VALUES = "has other values"


@dataclass(frozen=True)
class _TensorState:
    type_name: str
    form: str
    fingerprint: tuple[int, ...] | None


def _state_of(tensor: torch.Tensor) -> _TensorState:
    if not tensors.is_plain(tensor):
        type_name = type(tensor).__name__
        is_meta = tensor.is_meta and type(tensor) in (torch.Tensor, torch.nn.Parameter)
        return _TensorState("meta tensor" if is_meta else type_name, "", None)
    form = f"{tensor.dtype} {list(tensor.shape)} on {tensor.device}".removeprefix("torch.")
    return _TensorState("tensor", form, tensors.fingerprint(tensor))


def _describe_change(before: _TensorState | None, after: _TensorState | None) -> str:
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
        self._before = self._read_states()

    def _read_states(self) -> dict[str, _TensorState]:
        return {
            name: _state_of(tensor) for name, tensor in tensors.registered(self._module).items()
        }

    def _changes(self) -> dict[str, str]:
        after = self._read_states()
        names = {**self._before, **after}
        return {name: _describe_change(self._before.get(name), after.get(name)) for name in names}

    def changes(self) -> list[Message]:
        """Returns ModuleChange messages."""
        found = [{"name": name, "change": how} for name, how in self._changes().items() if how]
        return found[:_MAX_CHANGES]

    def names_with_new_values(self) -> list[str]:
        return [name for name, how in self._changes().items() if how == _OTHER_VALUES]


def changed_names(workload: Workload, watch: ModuleWatch, inputs: InputSnapshot) -> list[str]:
    """Returns the buffers and inputs that an inference call changes, which count as outputs.

    The job's first subject finds them after its first call, and the other subjects read its list.
    """
    record = workload.shared_file("state")
    if not record.exists():
        found = [f"buffer.{name}" for name in watch.names_with_new_values()]
        found += [f"input[{index}]" for index in inputs.changed_indexes()]
        record.write_text(json.dumps(found))
    return list(json.loads(record.read_text()))


def find_tensors(
    workload: Workload, wanted: list[str], sees_buffers: bool
) -> list[tuple[str, torch.Tensor]]:
    """Looks up tensors by name. `sees_buffers` is false if the backend copies the model."""
    if not wanted:
        return []
    held = {f"input[{index}]": tensor for index, tensor in enumerate(workload.input_tensors)}
    if sees_buffers:
        held |= {f"buffer.{name}": t for name, t in tensors.registered(workload.module).items()}
    return [(name, held[name]) for name in wanted if name in held and tensors.is_plain(held[name])]
