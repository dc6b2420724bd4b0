"""The buffers and inputs that an inference call changes, which are part of its result."""

from __future__ import annotations

import json

from tandem_runner import tensors
from tandem_runner.module_watch import ModuleWatch
from tandem_runner.outputs import Part
from tandem_runner.snapshots import InputSnapshot
from tandem_runner.workload import Workload


def parts(
    workload: Workload, watch: ModuleWatch, inputs: InputSnapshot, *, sees_buffers: bool
) -> list[Part]:
    """The first subject finds which they are. A backend that copies the model hides buffers."""
    record = workload.beside_fixture("state")
    if not record.exists():
        names = [f"buffer.{name}" for name in watch.with_other_values()]
        names += [f"input[{index}]" for index in inputs.changed_places()]
        record.write_text(json.dumps(names))
    if not (names := json.loads(record.read_text())):
        return []
    held = {f"input[{index}]": tensor for index, tensor in enumerate(workload.input_tensors)}
    if sees_buffers:
        held |= {f"buffer.{name}": t for name, t in tensors.registered(workload.module).items()}
    return [
        Part(name, held[name], {"group": "state"})
        for name in names
        if name in held and tensors.is_plain(held[name])
    ]
