"""Pays ahead what torch.compile otherwise pays in its first use, whatever the model."""

from __future__ import annotations

import functools
import importlib
import inspect
from contextlib import suppress

import torch

from tandem_runner import installation

_MODULES = (
    "torch._dynamo",
    "torch._inductor.compile_fx",
    "torch._inductor.cpu_vec_isa",
    "torch.utils.cpp_extension",
    "sympy.physics.units",
    "sympy.tensor.tensor",
)
# Each remembers its result.
_FUNCTIONS = (
    ("torch._dynamo.backends.registry", "_lazy_import"),
    ("torch._dynamo.trace_rules", "get_torch_obj_rule_map"),
    ("torch._inductor.codecache", "torch_key"),
    ("torch._inductor.codegen.common", "init_backend_registration"),
    ("torch._inductor.cpp_builder", "is_gcc"),
)


def _register_patterns(device: torch.device) -> None:
    for name in ("pre_grad", "joint_graph", "post_grad"):
        with suppress(Exception):
            register = importlib.import_module(f"torch._inductor.fx_passes.{name}").lazy_init
            # Each is remembered by its arguments, so these must be the ones that Inductor passes.
            if name == "joint_graph" and inspect.signature(register).parameters:
                register(torch.empty(0, device=device).device)
            else:
                register()


@functools.cache
def preload() -> None:
    """The part that is safe before a fork."""
    for module in _MODULES:
        with suppress(Exception):
            importlib.import_module(module)
    for module, function in _FUNCTIONS:
        with suppress(Exception):
            getattr(importlib.import_module(module), function)()
    # In a build for a GPU, tracing the patterns would open it.
    if installation.device_kinds() == ["cpu"]:
        _register_patterns(torch.device("cpu"))


def warm_up(device: torch.device) -> None:
    """The part that needs the device."""
    _register_patterns(device)
    with suppress(Exception):
        importlib.import_module("torch._inductor.codecache").CacheBase.get_system()
