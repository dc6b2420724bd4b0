"""`export` and `aot_inductor`: capture the whole model as one graph, ahead of time."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from tandem_runner.backends.backend import Backend, Options
from tandem_runner.compiler import caches, settings, startup
from tandem_runner.models.model import Inputs


def export(module: torch.nn.Module, inputs: Inputs, **options: Any) -> torch.export.ExportedProgram:
    arguments, keywords = ((), inputs) if isinstance(inputs, dict) else (inputs, {})
    if "strict" in options:
        options["strict"] = settings.parse_bool("strict", options["strict"])
    return torch.export.export(module, arguments, keywords, **options)


def package(module: torch.nn.Module, inputs: Inputs, options: Options) -> Path:
    """Returns the side's AOTInductor package. Only the side's first subject compiles it."""

    def compile_into(path: Path) -> None:
        importlib.import_module("torch._inductor").aoti_compile_and_package(
            export(module, inputs),
            package_path=str(path),
            inductor_configs=settings.inductor_options(options),
        )

    return caches.cached_file(".pt2", compile_into)


def _run_exported(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
    return export(module, inputs, **options).module()


def _run_package(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
    path = str(package(module, inputs, options))
    loaded: Callable[..., Any] = importlib.import_module("torch._inductor").aoti_load_package(path)
    return loaded


BACKENDS = {
    "export": Backend(
        "torch.export, run without code generation",
        _run_exported,
        whole_graph=True,
        preload=startup.preload,
        modes=("inference", "training"),
    ),
    "aot_inductor": Backend(
        "torch.export and AOTInductor, called from Python",
        _run_package,
        whole_graph=True,
        preload=startup.preload,
        modes=("inference",),
    ),
}
