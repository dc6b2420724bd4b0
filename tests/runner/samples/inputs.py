"""Models whose inputs and state have layouts, dtypes and modes that loading must keep."""

import ctypes
import os

import torch
from torch import nn


def unseeded(*shape):
    """Returns values that differ in each process, unless they come from the fixture."""
    return torch.rand(shape, generator=torch.Generator().manual_seed(os.getpid())) + 0.5


def address(tensor):
    return tensor.untyped_storage().data_ptr()


class Views(nn.Module):
    def __init__(self):
        super().__init__()
        packed = unseeded(6, 4)
        self.weight = nn.Parameter(packed[:2])
        self.register_buffer("rest", packed[2:].t())
        self.row = packed[5].expand(3, 4)

    def forward(self, columns, tail, mask):
        views = [columns, tail, mask, self.weight, self.rest, self.row]
        return {
            "layouts": str([(view.stride(), view.storage_offset()) for view in views]),
            "sharing": str([[address(a) for a in views].index(address(b)) for b in views]),
            "dtypes": str({view.dtype for view in views}),
            "values": torch.cat([view[:2, :2].flatten() for view in views]),
        }


def views():
    grid = unseeded(4, 9)
    return Views(), (grid[:, 1::3], grid[2:], unseeded(1, 2).expand(1 << 40, 2))


class Describes(nn.Module):
    def forward(self, first, second=None):
        given = [tensor for tensor in (first, second) if tensor is not None]
        return {
            "values": given,
            "dtypes": " ".join(str(tensor.dtype).removeprefix("torch.") for tensor in given),
            "shared": str(address(given[0]) == address(given[-1])),
            "bytes": first.untyped_storage().nbytes(),
        }


def small_view():
    return Describes(), (unseeded(1 << 22)[3_000_001:3_000_005],)


def bits():
    values = unseeded(4)
    return Describes(), (values, values.view(torch.int32))


def complex_pair():
    values = unseeded(3, 2)
    return Describes(), (values, torch.view_as_complex(values).conj().imag)


def aliases():
    values = unseeded(4)
    return Describes(), (values, values[1:])


def keywords():
    return Describes(), {"second": unseeded(2), "first": unseeded(2)}


def gaps():
    """Returns a strided input whose skipped elements differ in each process."""
    values = unseeded(1 << 17)
    values[::2] = 1
    return Describes(), (values[::2],)


class WritesThroughAView(nn.Module):
    def forward(self, left, right):
        left.mul_(2)
        return right + 1


def overlapping():
    values = torch.arange(6.0)
    return WritesThroughAView(), (values[:4], values[2:])


def whole_and_part():
    values = torch.arange(4.0)
    return WritesThroughAView(), (values, values[1:])


def in_layout(name):
    rows = [unseeded(2, 4), unseeded(3, 4) + 1]
    if name in ("jagged", "strided"):
        return torch.nested.nested_tensor(rows, layout=getattr(torch, name))
    matrix = unseeded(4, 4).tril()
    blocks = (2, 2) if name in ("sparse_bsr", "sparse_bsc") else None
    return matrix.to_sparse(layout=getattr(torch, name), blocksize=blocks)


LAYOUTS = ("jagged", "strided", *(f"sparse_{kind}" for kind in ("coo", "csr", "csc", "bsr", "bsc")))


class Holds(nn.Module):
    def __init__(self):
        super().__init__()
        self.attributes = [in_layout(name) for name in LAYOUTS]
        for name in LAYOUTS:
            self.register_buffer(name, in_layout(name))
        self.weights = nn.ParameterList(in_layout(name) for name in LAYOUTS)

    def forward(self, batch):
        held = [*batch["items"], *self.attributes, *self.buffers(), *self.weights]
        values = [(t.coalesce() if t.is_sparse else t).values() for t in held]
        return {
            "layouts": " ".join(sorted({str(tensor.layout) for tensor in held})),
            "dtypes": str({tensor.dtype for tensor in held + values}),
            "values": torch.cat([part.flatten() for part in values]),
        }


def layouts():
    return Holds(), ({"items": [in_layout(name) for name in LAYOUTS]},)


class Adds(nn.Module):
    def forward(self, left, right):
        return (left + right).values()


def one_raggedness():
    offsets = torch.tensor([0, 100, 1000])
    pair = [torch.nested.nested_tensor_from_jagged(torch.ones(1000, 8), offsets) for _ in range(2)]
    return Adds(), pair


class ReturnsLayouts(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([*(nn.Linear(4, 4) for _ in range(3)), nn.LazyLinear(4)])

    def forward(self, jagged, strided, dense):
        return (
            self.layers[0](jagged),
            self.layers[1](strided),
            self.layers[2](dense).to_sparse(),
            self.layers[3](dense).to_sparse_csr(),
        )


def returns_layouts():
    return ReturnsLayouts(), (in_layout("jagged"), in_layout("strided"), unseeded(3, 4))


class PrintsModes(nn.Sequential):
    def forward(self, x):
        print("modes:", *(int(module.training) for module in self.modules()))
        return super().forward(x)


def frozen(first=None):
    layers = first or nn.Linear(3, 3), nn.BatchNorm1d(3).eval(), nn.BatchNorm1d(3)
    return PrintsModes(*layers), (torch.randn(5, 3),)


def frozen_and_lazy():
    return frozen(nn.LazyLinear(3))


def all_in_eval_mode():
    module, inputs = frozen()
    return module.eval(), inputs


class ProjectsInFloat32(nn.Linear):
    def forward(self, x, extras):
        return super().forward(x).float() @ extras["basis"]


def float32_basis():
    return ProjectsInFloat32(3, 3), (torch.randn(2, 3), {"basis": torch.randn(3, 3)})


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("a", "b", "c", "mapped_blocks", *"efghij")]


class ProbesMalloc(nn.Module):
    """Reports whether glibc still mmaps a 12 MB block, which stops once such a block is freed."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2048, 2048).t())

    def forward(self, x, mask):
        libc = ctypes.CDLL(None)
        libc.mallinfo2.restype = MallocInfo
        before = libc.mallinfo2().mapped_blocks
        libc.malloc(12 << 20)
        return str(libc.mallinfo2().mapped_blocks > before)


def large():
    return ProbesMalloc(), (torch.ones(2048, 4096)[:, ::2], torch.ones(2048).expand(2048, -1))
