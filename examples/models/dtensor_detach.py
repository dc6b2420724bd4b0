"""DTensor's dispatch of one trivial operator: nearly all of it is overhead."""

import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Replicate


class Detach(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # This needs a process group, so tandem supplies a fake one.
        mesh = init_device_mesh("cpu", (1,))
        self.tensor = DTensor.from_local(torch.ones(10, 10), mesh, [Replicate()])

    def forward(self) -> None:
        self.tensor.detach()


def build() -> tuple[torch.nn.Module, tuple[()]]:
    return Detach(), ()
