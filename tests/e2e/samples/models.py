"""Tiny models for the end-to-end tests: some work, and some misbehave on purpose."""

import ctypes
import fcntl
import itertools
import os
import threading
import time

import torch


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def mlp(batch_size=4):
    layers = [torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.Linear(64, 8)]
    return torch.nn.Sequential(*layers), (torch.randn(batch_size, 64),)


def _model_of(function):
    return lambda: (Function(function), (torch.randn(8),))


def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def _take_two_milliseconds(x):
    spin(0.002)
    return x + 1


def _raise(x):
    print("last words")
    raise ValueError("no such luck")


def _hang_here(x):
    threading.Event().wait()


def _exit(x):
    print("about to exit", flush=True)
    os._exit(0)


def _hoard(x):
    print("about to allocate", flush=True)
    hoard = b"x" * (600 << 20)
    threading.Event().wait()
    return hoard


def prints_a_gigabyte():
    for _ in range(1024):
        os.write(1, b"x" * ((1 << 20) - 1) + b"\n")
    print("the very end")
    raise ValueError("enough")


def fills_the_device():
    """Raises an out-of-memory error if another subject has already loaded this model."""
    # Each job has its own copy of this file, and a subject holds the lock until it exits.
    try:
        fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise torch.OutOfMemoryError("CUDA out of memory") from None
    return steady()


def masked_tokens():
    class Embed(torch.nn.Embedding):
        def forward(self, tokens, mask):
            return super().forward(tokens) * (mask[:, None] > 0)

    return Embed(10, 8), (torch.tensor([3, 1, 4]), torch.ones(3))


def steady_mlp():
    module, inputs = mlp()
    return module.append(Function(_take_two_milliseconds)), inputs


def spiky():
    calls = itertools.count()

    def forward(x):
        spin(0.004 if next(calls) % 20 == 0 else 0.0002)
        return x + 1

    return _model_of(forward)()


waits_natively = _model_of(lambda x: x + 1 + ctypes.CDLL(None).usleep(100))
steady = _model_of(_take_two_milliseconds)
zeros = _model_of(lambda x: x * 0)
uncompilable = _model_of(lambda x: x)
raises = _model_of(_raise)
segfaults = _model_of(lambda x: ctypes.string_at(0))
exits = _model_of(_exit)
hangs = _model_of(_hang_here)
hoards = _model_of(_hoard)


class _Appending(torch.nn.Module):
    def __init__(self, copy):
        super().__init__()
        self.copy = copy

    def forward(self, x, cache):
        cache = self.copy(cache)
        cache["keys"] = keys = torch.cat([cache["keys"], x])
        return x @ keys.T


def appends_to_cache():
    return _Appending(lambda cache: cache), (torch.randn(8, 16), {"keys": torch.randn(8, 16)})


def appends_to_a_copy():
    return _Appending(dict), appends_to_cache()[1]


def noisy():
    class Noisy(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) * (1 + torch.tensor(list(os.urandom(16))) / 1000)

    return Noisy(16, 16), (torch.randn(8, 16),)


_CALLS = itertools.count()


def noisier_with_each_call():
    class Noisy(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) * (1 + 2e-4 * 2 ** next(_CALLS))

    return Noisy(16, 16), (torch.randn(8, 16),)


def routes():
    return Function(lambda x: x[x > 0.7].exp()), (torch.rand(256),)


def refuses_some_inputs():
    """Returns a model that raises on about one in ten of the inputs that tandem generates."""

    def forward(x):
        assert not 0.9 < x[0].item() < 0.95
        return x + 1

    return Function(forward), (torch.tensor([1.0, -2.0, 0.5]),)


def prints_allocator():
    print("trim threshold:", os.environ.get("MALLOC_TRIM_THRESHOLD_", "unset"))
    return mlp()


class _Counting(torch.nn.Linear):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) if str(self.calls) else x


def counts_calls():
    return _Counting(16, 16), (torch.randn(8, 16),)


def counts_calls_in_part():
    class InTwoParts(_Counting):
        def forward(self, x):
            x = x.tanh()
            torch._dynamo.graph_break()
            return _Counting.forward(self, x)

    return InTwoParts(16, 16), (torch.randn(8, 16),)
