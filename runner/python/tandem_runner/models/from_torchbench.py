"""`torchbench/NAME`: a model of a TorchBench checkout on the worker."""

from __future__ import annotations

from tandem_runner.models.model import BuildRequest, Model, unknown_model


def preload(name: str) -> None:
    pass


def names() -> list[str]:
    return []


def build(name: str, request: BuildRequest) -> Model:
    raise unknown_model("torchbench", name, names())
