"""The models of gate_verdicts.py. Each ends with a needless product of `rows` rows.

As a script, it takes a model, a backend and a slowdown, and prints the rows that cause that
slowdown in a plain loop, which shares no code with tandem.
"""

from __future__ import annotations

import importlib
import json
import statistics
import sys
from pathlib import Path
from time import perf_counter

import torch

WIDTH, MAX_ROWS = 256, 4096
CONFIG = json.loads(Path("config.json").read_text())
left, right, product = (torch.ones(rows, WIDTH) for rows in (MAX_ROWS, WIDTH, MAX_ROWS))

Model = tuple[torch.nn.Module, tuple[torch.Tensor]]


def multiply(rows: int) -> None:
    torch.mm(left[:rows], right, out=product[:rows])


# No compiler can remove a custom operator whose output is used.
@torch.library.custom_op("planted::waste", mutates_args=())
def waste(x: torch.Tensor) -> torch.Tensor:
    multiply(CONFIG["rows"])
    return x.clone()


waste.register_fake(torch.empty_like)


class Planted(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> object:
        return waste(self.model(x))


def resnet18() -> Model:
    model = importlib.import_module("torchvision.models").resnet18()
    return Planted(model), (torch.randn(1, 3, 64, 64),)


def encoder() -> Model:
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    return Planted(torch.nn.TransformerEncoder(layer, 2)), (torch.randn(1, 128, 256),)


def print_rows(name: str, backend: str, slowdown: str) -> None:
    torch.set_grad_enabled(False)
    module, inputs = globals()[name]()
    function = module.eval() if backend == "eager" else torch.compile(module.eval())

    def share(rows: int) -> float:
        start = perf_counter()
        function(*inputs)
        middle = perf_counter()
        multiply(rows)
        return (perf_counter() - middle) / (middle - start)

    rows = 128
    for _ in range(3):
        rows = round(rows * float(slowdown) / statistics.median(share(rows) for _ in range(60)))
    print(rows)


if __name__ == "__main__":
    print_rows(*sys.argv[1:])
