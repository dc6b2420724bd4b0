"""Measures with plain PyTorch loops, sharing no code with tandem, to check tandem's figures.

Usage: python -m check_gpu.plain DEVICE_INDEX REQUEST_JSON ANSWER_FILE

The process compiles, prints "ready", and measures once its standard input closes. Several such
processes can therefore compile at once and then use the GPU one at a time.
"""

from __future__ import annotations

import functools
import importlib
import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from check_gpu import networks

Call = Callable[[], object]
Measure = Callable[[], dict[str, Any]]

_KERNELS: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "cross_entropy": lambda x, targets: functional.cross_entropy(x, targets, reduction="none"),
    "softmax": lambda x, _: functional.softmax(x, dim=-1),
    "rmsnorm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-6),
    "layernorm": lambda x, weight: functional.layer_norm(x, weight.shape, weight, None, 1e-6),
}


def _device() -> torch.device:
    device = torch.accelerator.current_accelerator()
    assert device is not None
    return device


def _compile_and_warm_up(
    function: Callable[..., object], backend: str, *args: Any, **kwargs: Any
) -> Call:
    if backend == "inductor_cudagraphs":
        function = torch.compile(function, mode="reduce-overhead")
    elif backend != "eager":
        function = torch.compile(function, backend=backend)
    call = functools.partial(function, *args, **kwargs)
    # The third call is the first that replays a CUDA graph.
    for _ in range(3):
        call()
    return call


def _mean_ms(call: Call, calls: int, *, wait_for_each: bool) -> float:
    torch.accelerator.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
        if wait_for_each:
            torch.accelerator.synchronize()
    torch.accelerator.synchronize()
    return 1000 * (time.perf_counter() - start) / calls


def _time_loops(call: Call, seconds: float) -> dict[str, Any]:
    """Times a loop in thirds, after a lead-in. The thirds show how steady the loop was."""
    calls = max(1, round(1000 * seconds / 3 / _mean_ms(call, 3, wait_for_each=True)))
    found: dict[str, Any] = {"calls": 3 * calls}
    for way, wait in (("waited", True), ("pipelined", False)):
        thirds = [_mean_ms(call, calls, wait_for_each=wait) for _ in range(4)][1:]
        found |= {f"{way}_ms": sum(thirds) / 3, f"{way}_thirds_ms": thirds}
    # The clock rate is optional: it only helps explain a difference, and needs an extra library.
    with suppress(Exception):
        found["clock_mhz"] = torch.cuda.clock_rate()
    return found


def network(name: str, backends: list[str], seconds: float) -> Measure:
    module, inputs = getattr(networks, name)()
    module.to(_device(), torch.float16)
    for key, value in inputs.items():
        if isinstance(value, torch.Tensor):
            inputs[key] = (value.half() if value.is_floating_point() else value).to(_device())
    if _device().type != "cuda":
        backends = [backend for backend in backends if not backend.endswith("cudagraphs")]
    calls = {backend: _compile_and_warm_up(module, backend, **inputs) for backend in backends}
    return lambda: {backend: _time_loops(call, seconds) for backend, call in calls.items()}


def kernels(rows: int, width: int, backends: list[str], seconds: float) -> Measure:
    do_bench = importlib.import_module("triton.testing").do_bench
    x = torch.randn(rows, width, dtype=torch.float16, device=_device())
    weight = 1 + x[0] / 10
    targets = torch.randint(width, (rows,), device=_device())
    calls = {
        name: {
            backend: _compile_and_warm_up(
                kernel, backend, x, targets if name == "cross_entropy" else weight
            )
            for backend in backends
        }
        for name, kernel in _KERNELS.items()
    }
    milliseconds = {"warmup": 250 * seconds, "rep": 1000 * seconds}
    return lambda: {
        name: {
            backend: do_bench(call, return_mode="median", **milliseconds)
            for backend, call in by_backend.items()
        }
        for name, by_backend in calls.items()
    }


def sleep(megacycles: int) -> Measure:
    """Measures the clock rate with one kernel, long enough to make launch overhead negligible."""
    call = _compile_and_warm_up(torch.cuda._sleep, "eager", megacycles * 10**6)
    return lambda: {"ms_per_megacycle": _mean_ms(call, 2, wait_for_each=True) / megacycles}


def main(device_index: str, request_json: str, answer_file: str) -> None:
    request = json.loads(request_json)
    preparers: dict[str, Callable[..., Measure]] = {
        "network": network,
        "kernels": kernels,
        "sleep": sleep,
    }
    torch.accelerator.set_device_index(int(device_index))
    torch.set_grad_enabled(False)
    measure = preparers[request.pop("kind")](**request)
    torch.accelerator.synchronize()
    # Stop Inductor's compiler processes, which would compete with the timed loop for cores.
    if compilers := sys.modules.get("torch._inductor.async_compile"):
        compilers.shutdown_compile_workers()
    print("ready", flush=True)
    sys.stdin.read()
    Path(answer_file).write_text(json.dumps(measure()))


if __name__ == "__main__":
    main(*sys.argv[1:])
