"""Well-behaved models, each with one feature that the runner must support."""

import collections
import dataclasses
import gc
import os
import time
import weakref

import torch
from torch import nn


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args, **kwargs):
        return self.function(*args, **kwargs)


def linear(batch_size=3):
    return nn.Linear(4, 2), (torch.randn(batch_size, 4),)


def needs_batch_size(batch_size):
    return linear(batch_size)


def echo():
    return Function(lambda x, ids: (x, ids)), {"x": torch.randn(6), "ids": torch.tensor([3, 1, 2])}


def integers():
    inputs = (torch.tensor([3, 1, 2]), torch.tensor([0, 2]))
    return Function(lambda ids, offsets: (ids, offsets)), inputs


def unseeded():
    """Every tensor differs from process to process, unless the fixture holds it."""
    generator = torch.Generator().manual_seed(os.getpid())

    class Unseeded(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.rand(2, generator=generator))
            self.tied = self.weight
            self.register_buffer("passing", torch.rand(2, generator=generator), persistent=False)
            self.register_buffer("expanded", torch.rand(1, generator=generator).expand(2))
            self.plain = torch.rand(2, generator=generator)
            self.listed = [torch.rand(2, generator=generator)]

        def forward(self, x):
            held = [self.weight, self.passing, self.expanded, self.plain, self.listed[0], x]
            return {"held": held, "tied": self.tied.data_ptr() == self.weight.data_ptr()}

    return Unseeded(), (torch.rand(2, generator=generator),)


def lazy():
    return nn.LazyLinear(2), (torch.randn(1, 4),)


def scripted():
    return torch.jit.script(nn.BatchNorm1d(4)), (torch.randn(2, 4),)


def recurrent():
    return nn.LSTM(4, 4), (torch.randn(3, 1, 4),)


def sparse():
    """Returns a sparse input that would take four terabytes if it were made dense."""
    size = 1 << 20
    matrix = torch.sparse_coo_tensor([[0, 5], [1, 7]], [1.0, 2.0], (size, size))
    return Function(lambda a, x: (a @ x)[:8]), (matrix, torch.randn(size, 1))


def stateful():
    class Stateful(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("updated", torch.zeros(1))
            self.register_buffer("assigned", torch.zeros(1))

        def forward(self, x):
            self.updated += 1
            self.assigned = self.assigned + 1
            return x.mul_(2) + self.updated + self.assigned + torch.rand(1)

    return Stateful(), (torch.ones(1),)


def mutates_inputs():
    def forward(plain, sly, reshaped):
        assert plain.item() == sly.item() == reshaped.ndim == 1, "an input was not restored"
        plain.add_(1)
        sly.data.add_(1)
        return reshaped.unsqueeze_(0)

    return Function(forward), (torch.ones(1), torch.ones(1), torch.ones(1))


def mutates_large_input():
    return Function(lambda x: x[:1].add_(1)), (torch.ones(1 << 22),)


def makes_cycles():
    class Cycle:
        pass

    alive = weakref.WeakSet()

    def forward():
        cycle = Cycle()
        cycle.itself = cycle
        alive.add(cycle)
        print("collecting" if gc.isenabled() else "not collecting")
        return len(alive)

    return Function(forward), ()


def stops_the_clock():
    time.perf_counter = time.monotonic = lambda: 0.0
    return Function(lambda: time.sleep(0.002)), ()


def needs_memory():
    """Uses 4 MiB of weights, 1 MiB of input, and two 4 MiB intermediates at a time."""

    class Chain(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.ones(4, 1 << 18))

        def forward(self, x):
            return (self.weight * x).sin().cos().exp()

    return Chain(), (torch.ones(1 << 18),)


def describes_mode():
    class Describes(nn.Linear):
        def forward(self, x):
            return super().forward(x), self.training, torch.is_grad_enabled()

    return Describes(4, 2), (torch.randn(1, 4),)


@dataclasses.dataclass
class Record:
    score: float
    label: str


def many_outputs():
    def forward():
        loop = []
        loop.append(loop)
        return {
            "nested": [(torch.tensor([1, 2]),), None],
            "record": Record(0.5, "cat"),
            "point": collections.namedtuple("Point", "x y")(True, 7),
            "transposed": torch.arange(4.0).view(2, 2).t(),
            "expanded": torch.ones(1).expand(2),
            "sparse": torch.eye(2).to_sparse(),
            "conjugate": torch.tensor([1 + 2j]).conj(),
            "empty": torch.empty(0, 3),
            "float8": torch.tensor([1.5]).to(torch.float8_e4m3fn),
            "opaque": object(),
            "loop": loop,
            "huge": 1 << 70,
            "odd \ud800": "x" * 10_000,
        }

    return Function(forward), ()


def returns_cache():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_embd=8, n_head=2, n_layer=1, vocab_size=16)
    return GPT2LMHeadModel(config), {"input_ids": torch.tensor([[1, 2, 3]]), "use_cache": True}


def breaks_graph():
    class Breaks(nn.Module):
        def forward(self, x):
            x = x @ x
            torch._dynamo.graph_break()
            return x @ x

    return Breaks(), (torch.randn(2, 2),)


def recompiles():
    class Counts(nn.Module):
        name = ""

        def forward(self, x):
            self.name += "x"
            return x @ x

    return Counts(), (torch.randn(2, 2),)


def never_compiled():
    return Function(torch.compiler.disable(lambda x: x + 1)), (torch.ones(1),)


def defeats_compiler():
    def fail(graph):
        raise ValueError("planted")

    torch._dynamo.config.suppress_errors = True
    torch._inductor.config.post_grad_custom_post_pass = fail
    return linear()
