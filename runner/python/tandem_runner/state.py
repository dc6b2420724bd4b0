"""The buffers and inputs that an inference call changes, which are part of its result."""

from __future__ import annotations

import json

import torch

from tandem_runner import tensors
from tandem_runner.module_watch import ModuleWatch
from tandem_runner.snapshots import InputSnapshot
from tandem_runner.workload import Workload


def names(workload: Workload, watch: ModuleWatch, inputs: InputSnapshot) -> list[str]:
    """Returns the buffers and inputs that an inference call changes, which count as outputs.

    The job's first subject finds them after its first call, and the other subjects read its list.
    """
    record = workload.beside_fixture("state")
    if not record.exists():
        found = [f"buffer.{name}" for name in watch.with_other_values()]
        found += [f"input[{index}]" for index in inputs.changed_places()]
        record.write_text(json.dumps(found))
    return list(json.loads(record.read_text()))


def find(
    workload: Workload, wanted: list[str], sees_buffers: bool
) -> list[tuple[str, torch.Tensor]]:
    """Looks up tensors by name. `sees_buffers` is false if the backend copies the model."""
    if not wanted:
        return []
    held = {f"input[{index}]": tensor for index, tensor in enumerate(workload.input_tensors)}
    if sees_buffers:
        held |= {f"buffer.{name}": t for name, t in tensors.registered(workload.module).items()}
    return [(name, held[name]) for name in wanted if name in held and tensors.is_plain(held[name])]
