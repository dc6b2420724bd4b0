"""Does torch.compile's model-independent start-up work once, in the fork server."""

from __future__ import annotations

import functools
import importlib
from contextlib import suppress
from typing import Any

from tandem_runner.compiler import compile_time, pool

_MODULES = (
    "torch._dynamo",
    "torch._dynamo.dce_extra_outputs",
    "torch._functorch._activation_checkpointing.remat_using_tags_for_fwd_loss_bwd_graph_pass",
    "torch._functorch._aot_autograd.subclass_codegen",
    "torch._higher_order_ops.passes.inline_invoke_subgraph",
    "torch._inductor.bounds",
    "torch._inductor.choices",
    "torch._inductor.codegen.memory_planning",
    "torch._inductor.compile_fx",
    "torch._inductor.cpu_vec_isa",
    "torch._inductor.fx_passes.fuse_attention",
    "torch._inductor.fx_passes.mkldnn_fusion",
    "torch._inductor.fx_passes.split_cat",
    "torch.distributed.tensor.experimental",
    "torch.export._trace",
    "torch.fx.experimental.validator",
    "torch.utils.cpp_extension",
    "sympy.physics.units",
    "sympy.tensor.tensor",
)
# Each of these functions caches its result.
_FUNCTIONS = (
    ("torch._dynamo.backends.registry", "_lazy_import"),
    ("torch._dynamo.trace_rules", "get_torch_obj_rule_map"),
    ("torch._inductor.codecache", "torch_key"),
    ("torch._inductor.codecache", "triton_key"),
    ("torch._inductor.codegen.common", "init_backend_registration"),
    ("torch._inductor.cpp_builder", "is_gcc"),
)
_PATTERN_PASSES = ("pre_grad", "joint_graph", "post_grad")


@functools.cache
def exclude_triton_driver_time() -> None:
    """Leaves out of compile time the C module that Triton builds on its first use of a GPU."""
    with suppress(Exception):
        driver: Any = importlib.import_module("triton.runtime.driver")
        driver._create_driver = compile_time.excluded()(driver._create_driver)


@functools.cache
def preload() -> None:
    for module in _MODULES:
        with suppress(Exception):
            importlib.import_module(module)
    for module, function in _FUNCTIONS:
        with suppress(Exception):
            getattr(importlib.import_module(module), function)()
    # Registering patterns starts a thread and opens any GPU, so the subject does it, untimed.
    for name in _PATTERN_PASSES:
        with suppress(Exception):
            passes: Any = importlib.import_module(f"torch._inductor.fx_passes.{name}")
            passes.lazy_init = compile_time.excluded()(passes.lazy_init)
    exclude_triton_driver_time()
    pool.wait_for_pool_untimed()
