"""Wraps any backend that is registered with torch.compile, by PyTorch, a package or a model."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import torch

from tandem_runner.backends.backend import Backend, Options
from tandem_runner.compiler import startup
from tandem_runner.models.model import Inputs

# PyTorch lists these backends even if their packages are not installed.
_PACKAGES = {
    "onnxrt": "onnxruntime",
    "openxla": "torch_xla",
    "openxla_eval": "torch_xla",
    "tvm": "tvm",
}

preload = startup.preload


def names(*, include_debug: bool = True) -> list[str]:
    dynamo = importlib.import_module("torch._dynamo")
    return list(dynamo.list_backends(()) if include_debug else dynamo.list_backends())


def load(name: str, summary: str = "registered with torch.compile", compiler: str = "") -> Backend:
    def apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
        return torch.compile(module, backend=compiler or name, options=options or None)

    return Backend(
        summary,
        apply,
        must_capture=True,
        preload=preload,
        device_kinds=("cuda", "rocm") if name == "cudagraphs" else Backend.device_kinds,
        packages=(_PACKAGES[name],) if name in _PACKAGES else (),
    )


BACKENDS = {
    "aot_eager": load("aot_eager", "Dynamo and AOTAutograd, with no code generation"),
    "dynamo_eager": load("dynamo_eager", "Dynamo alone: torch.compile's backend 'eager'", "eager"),
}
