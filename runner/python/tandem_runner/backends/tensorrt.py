"""`tensorrt`: Torch-TensorRT, with the backend's options as its settings."""

from __future__ import annotations

import functools
import importlib
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from tandem_runner.backends.backend import Backend, Options
from tandem_runner.channel import Message
from tandem_runner.compiler import compile_time, startup
from tandem_runner.models.model import Inputs

# Counts the "engines" built and the "operators" left to PyTorch since the backend was applied.
_counts: Counter[str] = Counter()


def _count(compiled: torch.nn.Module) -> None:
    for module in compiled.modules():
        if type(module).__name__.endswith("TorchTensorRTModule"):
            _counts["engines"] += 1
        elif isinstance(module, torch.fx.GraphModule):
            targets = (node.target for node in module.graph.nodes)
            _counts["operators"] += sum(isinstance(t, torch._ops.OpOverload) for t in targets)


@functools.cache
def _hook_compile_module(backends: Any) -> None:
    compile_module = backends.compile_module

    def compile_and_count(*arguments: Any, **keywords: Any) -> Any:
        compiled = compile_module(*arguments, **keywords)
        _count(compiled)
        return compiled

    backends.compile_module = compile_and_count


def _fallback() -> Message:
    """Reports the operators that Torch-TensorRT could not convert and silently left to PyTorch."""
    if not _counts["engines"]:
        return {"fallback": "TensorRT built no engine", "runs_no_graph": True}
    if left := _counts["operators"]:
        return {"fallback": f"TensorRT left {left} of the operators to PyTorch"}
    return {}


def _apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
    # The import registers the backend. It also opens the GPU, so the fork server cannot do it.
    with compile_time.excluded():
        _hook_compile_module(importlib.import_module("torch_tensorrt.dynamo.backend.backends"))
    _counts.clear()
    defaults = {
        # By default, TensorRT computes in TF32 or float32, whatever the job's dtype.
        "use_explicit_typing": True,
        "disable_tf32": torch.get_float32_matmul_precision() == "highest",
        # By default, it runs eagerly if an engine fails to build or has under five operators.
        "pass_through_build_failures": True,
        "min_block_size": 1,
    }
    return torch.compile(module, backend="tensorrt", dynamic=False, options=defaults | options)


BACKENDS = {
    "tensorrt": Backend(
        "Torch-TensorRT, through torch.compile",
        _apply,
        must_capture=True,
        fallback=_fallback,
        own_allocator="TensorRT",
        preload=startup.preload,
        modes=("inference",),
        device_kinds=("cuda",),
        packages=("torch_tensorrt",),
    )
}
