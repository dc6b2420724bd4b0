"""A model that measures DTensor's dispatch overhead, by calling one trivial operator."""

import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Replicate


class Detach(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # A mesh needs a process group. tandem supplies a fake one.
        mesh = init_device_mesh("cpu", (1,))
        self.tensor = DTensor.from_local(torch.ones(10, 10), mesh, [Replicate()])

    def forward(self) -> None:
        self.tensor.detach()


def build() -> tuple[torch.nn.Module, tuple[()]]:
    return Detach(), ()
