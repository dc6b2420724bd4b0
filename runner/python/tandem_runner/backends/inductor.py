"""`inductor` and its presets: torch.compile, with the backend's options as its `options`."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import torch

from tandem_runner.backends.backend import Backend, Options
from tandem_runner.compiler import settings, startup
from tandem_runner.models.model import Inputs


def _preset(
    summary: str, preset: Options, mode: str = "default", dynamic: bool | None = None, **limits: Any
) -> Backend:
    def apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
        # torch.compile takes a mode or options, but not both.
        of_mode = importlib.import_module("torch._inductor").list_mode_options(mode)
        merged = {**of_mode, **preset, **settings.inductor_options(options)}
        if merged.get("freezing"):
            # Dynamo must know too, or it passes the weights as inputs, which cannot be frozen.
            settings.apply({"inductor": {"freezing": True}})
        return torch.compile(module, dynamic=dynamic, options=merged or None)

    return Backend(summary, apply, must_capture=True, preload=startup.preload, **limits)


BACKENDS = {
    "inductor": _preset("torch.compile with its default settings", {}),
    "inductor_cpp_wrapper": _preset("kernels launched from C++", {"cpp_wrapper": True}),
    "inductor_cudagraphs": _preset(
        "kernels replayed as CUDA graphs", {}, "reduce-overhead", device_kinds=("cuda", "rocm")
    ),
    "inductor_dynamic": _preset("every size symbolic", {}, dynamic=True),
    "inductor_freezing": _preset(
        "weights folded in as constants", {"freezing": True}, modes=("inference", "generation")
    ),
    "inductor_max_autotune": _preset(
        "kernels chosen by timing them, without CUDA graphs", {}, "max-autotune-no-cudagraphs"
    ),
}
