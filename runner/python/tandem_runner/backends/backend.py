"""What a backend is."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import torch

from tandem_runner.channel import Message
from tandem_runner.errors import RunnerError, UnsupportedError
from tandem_runner.models.model import Inputs

if TYPE_CHECKING:
    from tandem_runner.workload import Workload

Options = dict[str, Any]
Apply = Callable[[torch.nn.Module, Inputs, Options], Callable[..., Any]]


@dataclass(frozen=True)
class Handover:
    """All that another program needs to take a subject's place."""

    workload: Workload
    # The LoadRequest, and the PrepareRequest that is still to be answered.
    load: Message
    prepare: Message
    options: Options
    # The socket to the worker.
    descriptor: int


@dataclass(frozen=True)
class Backend:
    # One line, for `tandem list backends`.
    summary: str
    # Returns a callable with the module's signature ...
    apply: Apply | None = None
    # ... or else replaces this process.
    hand_over: Callable[[Handover], NoReturn] | None = None
    compiles: bool = True
    # Whether running without a graph from Dynamo means that it fell back to eager.
    must_capture: bool = False
    # It takes the whole model or fails, and so runs none of its Python.
    whole_graph: bool = False
    # What it has left to eager without Dynamo's knowledge: `fallback` and `runs_no_graph` of an
    # InspectReply.
    fallback: Callable[[], Message] = dict
    # The name of a library that takes GPU memory for itself, so that the peak is unknown.
    own_allocator: str = ""
    # Pays one-off costs in the fork server, so it should touch no device and start no thread.
    preload: Callable[[], None] = lambda: None
    # What it applies to. Any other job is skipped.
    modes: tuple[str, ...] = ("inference", "training", "generation")
    device_kinds: tuple[str, ...] = ("cpu", "cuda", "rocm", "xpu")
    packages: tuple[str, ...] = ()
    # Raises UnsupportedError for a case that it cannot run. A sweep goes on with its other cases.
    check_case: Callable[[Workload], None] = lambda workload: None

    def missing_package(self) -> str | None:
        return next((p for p in self.packages if importlib.util.find_spec(p) is None), None)

    def check_applies(self, name: str, mode: str, device_kind: str) -> None:
        if package := self.missing_package():
            raise UnsupportedError(f"{name} needs {package}, which is not installed")
        if device_kind not in self.device_kinds:
            kinds = " or ".join(self.device_kinds)
            raise UnsupportedError(f"{name} runs on {kinds} devices, not on {device_kind}")
        if mode not in self.modes:
            raise UnsupportedError(f"{name} is for {' and '.join(self.modes)}, not for {mode}")


def refuse_options(name: str, options: Options) -> None:
    if options:
        raise RunnerError(f"{name} has no options, but was given {', '.join(options)}")
