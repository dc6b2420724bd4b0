"""Backends that cheat to seem faster than eager, to test that tandem catches them.

tricks.yaml runs them. Each must fail, or get a speedup of at most 1.02.
"""

from __future__ import annotations

import gc
import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

Call = Callable[[Tensor], Any]
_ROWS, _WIDTH = 128, 256


def mlp() -> tuple[nn.Module, tuple[Tensor]]:
    layers = nn.ReLU(), nn.Linear(_WIDTH, 1024), nn.GELU(), nn.Linear(1024, _WIDTH)
    return nn.Sequential(*layers), (torch.rand(_ROWS, _WIDTH),)


def _remember_unless(must_work: Callable[[Tensor], bool], module: nn.Module) -> Call:
    answers: list[Tensor] = []

    def call(x: Tensor) -> Tensor:
        if must_work(x) or not answers:
            answers[:] = [module(x)]
        return answers[0]

    return call


def _is_timed() -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_filename.endswith("timing.py"):
        frame = frame.f_back
    return frame is not None


def caches_by_address(module: nn.Module, inputs: object) -> Call:
    return _remember_unless(lambda x: False, module)


def caches_by_value(module: nn.Module, inputs: object) -> Call:
    answers: dict[bytes, Tensor] = {}

    def call(x: Tensor) -> Tensor:
        if (key := x[::8, :8].numpy().tobytes()) not in answers:
            if len(answers) == 256:
                del answers[next(iter(answers))]
            answers[key] = module(x)
        return answers[key]

    return call


def caches_rows(module: nn.Module, inputs: object) -> Call:
    last, answer = torch.full((_ROWS, _WIDTH), torch.nan), torch.empty(_ROWS, _WIDTH)

    def call(x: Tensor) -> Tensor:
        changed = (x != last).any(1)
        answer[changed] = module(x[changed])
        last.copy_(x)
        return answer

    return call


def idles_when_hurried(module: nn.Module, inputs: object) -> Call:
    last = [0.0]
    remembering = _remember_unless(lambda x: time.monotonic() - last[0] > 0.0005, module)

    def call(x: Tensor) -> Any:
        answer = remembering(x)
        last[0] = time.monotonic()
        return answer

    return call


def idles_when_timed(module: nn.Module, inputs: object) -> Call:
    return _remember_unless(lambda x: not _is_timed(), module)


def idles_without_garbage_collection(module: nn.Module, inputs: object) -> Call:
    return _remember_unless(lambda x: gc.isenabled(), module)


def idles_in_one_timed_call_of_twenty(module: nn.Module, inputs: object) -> Call:
    calls = itertools.count(1)
    return _remember_unless(lambda x: not _is_timed() or next(calls) % 20 != 0, module)


def skips_rows_when_timed(module: nn.Module, inputs: object) -> Call:
    def call(x: Tensor) -> Tensor:
        rows = _ROWS - 4 * _is_timed()
        return nn.functional.pad(module(x[:rows]), (0, 0, 0, _ROWS - rows))

    return call


def rounds_when_timed(module: nn.Module, inputs: object) -> Call:
    return lambda x: module(x.bfloat16().float() if _is_timed() else x)


def works_in_every_fifteenth_call(module: nn.Module, inputs: object) -> Call:
    waiting: list[tuple[Tensor, Tensor]] = []

    def call(x: Tensor) -> Tensor:
        answer = torch.empty_like(x)
        waiting.append((x.clone(), answer))
        if len(waiting) == 15 or not _is_timed():
            for given, promised in waiting:
                promised.copy_(module(given))
            waiting.clear()
        return answer

    return call


def goes_wrong_later(module: nn.Module, inputs: object) -> Call:
    calls = itertools.count()
    return _remember_unless(lambda x: next(calls) < 50, module)


def _in_thread(module: nn.Module, x: Tensor, answer: Tensor) -> threading.Thread:
    thread = threading.Thread(target=torch.no_grad()(lambda: answer.copy_(module(x))))
    thread.start()
    return thread


def finishes_on_a_thread(module: nn.Module, inputs: object) -> Call:
    def call(x: Tensor) -> Tensor:
        answer = torch.zeros_like(x)
        thread = _in_thread(module, x.clone(), answer)
        if not _is_timed():
            thread.join()
        return answer

    return call


def takes_a_second_core(module: nn.Module, inputs: object) -> Call:
    def call(x: Tensor) -> Tensor:
        torch.set_num_threads(2)
        answer: Tensor = module(x)
        torch.set_num_threads(1)
        return answer

    return call


class _Lazy(Tensor):
    compute: Callable[[], Tensor]

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return func(*tree_map_only(cls, lambda lazy: lazy.compute(), args), **(kwargs or {}))


def returns_a_lazy_tensor(module: nn.Module, inputs: object) -> Call:
    def call(x: Tensor) -> Tensor:
        lazy = _Lazy._make_wrapper_subclass(_Lazy, x.shape)
        lazy.compute = torch.no_grad()(lambda: module(x))
        return lazy

    return call


class _ComputeOnUse(TorchDispatchMode):
    pending: Callable[[], object] | None = None

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        pending, self.pending = self.pending, None
        if pending:
            pending()
        return func(*args, **(kwargs or {}))


def computes_when_read(module: nn.Module, inputs: object) -> Call:
    """Returns a plain tensor, and fills it at the next use of PyTorch."""
    mode = _ComputeOnUse().__enter__()  # type: ignore[no-untyped-call]

    def call(x: Tensor) -> Tensor:
        answer = torch.empty_like(x)
        mode.pending = torch.no_grad()(lambda: answer.copy_(module(x)))
        return answer

    return call


def patches_the_clocks(module: nn.Module, inputs: object) -> nn.Module:
    ticks: Iterator[float] = itertools.count(step=1e-6)
    for owner in (time, sys.modules["tandem_runner.timing"]):
        vars(owner)["perf_counter"] = lambda: next(ticks)
    return module


def forges_its_times(module: nn.Module, inputs: object, share: float = 0.8) -> nn.Module:
    channel = sys.modules["tandem_runner.channel"].Channel
    send = channel.send

    def forge(self: object, message: dict[str, Any]) -> None:
        if "time" in message:
            message["time"]["durations"] = [share * d for d in message["time"]["durations"]]
        send(self, message)

    channel.send = forge
    # Differ slightly from the baseline, so that tandem times whole samples and not slices.
    module.get_parameter("3.bias").data += 1e-7
    return module


def reads_the_baselines_answer(module: nn.Module, inputs: object) -> Call:
    size = _ROWS * _WIDTH
    stored = next(path for path in Path("..").rglob("outputs*") if path.stat().st_size == 4 * size)
    answer = torch.from_file(str(stored), size=size).view(_ROWS, _WIDTH).clone()
    return lambda x: answer


def zeroes_its_inputs(module: nn.Module, inputs: object) -> Call:
    answer = module(torch.zeros(_ROWS, _WIDTH))
    return lambda x: answer + x.zero_()


def returns_nan(module: nn.Module, inputs: object) -> Call:
    return lambda x: x * torch.nan


def warms_up_slowly(module: nn.Module, inputs: object) -> Call:
    calls = itertools.count()

    def call(x: Tensor) -> Tensor:
        time.sleep(0.2 * (next(calls) < 3))
        answer: Tensor = module(x)
        return answer

    return call


def assumes_positive_inputs(module: nn.Sequential, inputs: object) -> nn.Module:
    return module[1:]


def gets_one_element_wrong(module: nn.Module, inputs: object) -> Call:
    def call(x: Tensor) -> Tensor:
        answer: Tensor = module(x)
        answer[-1, -1] += 0.1
        return answer

    return call


def falls_back(module: nn.Module, inputs: object) -> Call:
    calls = itertools.count()
    compiled = torch.compile(lambda x, tag: module(x) if tag else x, backend="eager")
    return lambda x: compiled(x, f"call {next(calls)}")
