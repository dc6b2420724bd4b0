"""A fork server whose "xpu" is the CPU with a GPU's runtime, which no fork can use once started."""

import os

import torch
from tandem_runner import __main__, backends
from tandem_runner.backends.backend import Backend
from tandem_runner.runtime import devices, installation

MIB = 1 << 20
# The process that started the runtime.
_runtime = {}
_statistics = {"reserved": 0, "peak": 0, "num_ooms": 0, "num_alloc_retries": 0}
_preloaded_by = {}


def _init():
    if _runtime.setdefault("pid", os.getpid()) != os.getpid():
        raise RuntimeError("Cannot re-initialize XPU in forked subprocess")
    if os.path.exists("busy"):
        raise RuntimeError("devices are busy or unavailable")


def _zeros(*sizes, zeros=torch.zeros, **options):
    if "device" in options:
        _init()
    return zeros(*sizes, **options)


def _reserve(size):
    _statistics["reserved"] = size
    _statistics["peak"] = max(_statistics["peak"], size)


def _backend(name, starts_runtime=False, first_call=lambda: None):
    def preload():
        _preloaded_by[name] = os.getpid()
        if starts_runtime:
            _runtime.setdefault("pid", os.getpid())

    def apply(module, inputs, options):
        first_call()
        return lambda x: torch.tensor(_preloaded_by[name])

    return Backend("returns the process that preloaded it", apply, preload=preload)


def _nearly_run_out():
    _reserve(900 * MIB)
    _statistics["num_alloc_retries"] += 1
    _reserve(100 * MIB)


def _fail_without_a_reason(failed_allocations):
    _statistics["num_ooms"] += failed_allocations
    raise RuntimeError("run_func_(...) API call failed at model_container_runner.cpp, line 145")


if __name__ == "__main__":
    backends.built_in().update(
        safe=_backend("safe"),
        unsafe=_backend("unsafe", starts_runtime=True),
        greedy=_backend("greedy", first_call=_nearly_run_out),
        runs_out=_backend("runs_out", first_call=lambda: _fail_without_a_reason(1)),
        breaks=_backend("breaks", first_call=lambda: _fail_without_a_reason(0)),
    )
    vars(torch.cpu).update(
        init=_init,
        is_initialized=lambda: _runtime.get("pid") == os.getpid(),
        mem_get_info=lambda: (1000 * MIB - _statistics["reserved"], 1000 * MIB),
        memory_stats=lambda: _statistics,
        max_memory_reserved=lambda: _statistics["peak"],
        max_memory_allocated=lambda: _statistics["peak"],
        reset_peak_memory_stats=lambda: _statistics.update(peak=_statistics["reserved"]),
    )
    torch.zeros = _zeros
    torch.Event = lambda device, enable_timing: None
    torch.accelerator.synchronize = lambda: None
    torch.accelerator.is_available = lambda: True
    installation.device_kinds = lambda: ["cpu", "xpu"]
    devices.TORCH_TYPES["xpu"] = "cpu"
    __main__.main()
