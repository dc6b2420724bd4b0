"""What every family of models is asked for, and gives."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, Union

import torch

from tandem_runner.errors import NotFoundError, suggest

Inputs = Union[tuple[Any, ...], dict[str, Any]]


def bind(function: Callable[..., Any], inputs: Inputs) -> Callable[[], Any]:
    """A call with these inputs that adds no Python frame."""
    if isinstance(inputs, dict):
        return functools.partial(function, **inputs)
    return functools.partial(function, *inputs)


@dataclass(frozen=True)
class BuildRequest:
    batch_size: int | None
    on_cpu: bool
    # False when a fixture will replace the weights.
    needs_weights: bool

    def batch_size_or(self, on_accelerator: int) -> int:
        return self.batch_size or (1 if self.on_cpu else on_accelerator)


@dataclass(frozen=True)
class Model:
    """In float32, on the CPU."""

    module: torch.nn.Module
    inputs: Inputs
    batch_size: int | None
    conditions: dict[str, str]


class Family(Protocol):
    def preload(self, name: str) -> None:
        """Imports what `build` needs. Runs in the fork server: no device, thread or user code."""

    def build(self, name: str, request: BuildRequest) -> Model: ...


def unknown_model(family: str, name: str, known: Iterable[str]) -> NotFoundError:
    return NotFoundError(f"there is no model {family}/{name}{suggest(name, known, family + '/')}")
