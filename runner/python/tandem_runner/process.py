"""Sets up a freshly forked subject process to run the user's code."""

from __future__ import annotations

import ctypes
import faulthandler
import fcntl
import mmap
import os
import random
import resource
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tandem_runner.channel import Channel

_PR_SET_PDEATHSIG = 1
# The runner's descriptors move up here, because user code may close or reuse low descriptors.
_HIGH_DESCRIPTOR = 900

_subject_pid: int | None = None

# ctypes allows 1024 arguments, which cover two pages of stack.
_MAX_STACK_WORDS = 1000


def detach(server_pid: int, output: int) -> None:
    """Starts a process group, arranges to die with the server, and redirects output to `output`."""
    global _subject_pid
    _subject_pid = os.getpid()
    os.setpgid(0, 0)
    with suppress(AttributeError):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != server_pid:
        os._exit(1)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")

    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(nothing)
    os.close(output)


def exit_if_forked() -> None:
    """Exits if this process is a fork made by user code, before it can reply or write a file."""
    if _subject_pid not in (None, os.getpid()):
        os._exit(0)


def _move_high(descriptor: int) -> int:
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, min(_HIGH_DESCRIPTOR, limit - 16))
    os.close(descriptor)
    return moved


def private_channel(descriptor: int) -> Channel:
    """Returns a channel that no child inherits, so that it closes when the subject dies."""
    channel = Channel(socket.socket(fileno=_move_high(descriptor)))
    os.register_at_fork(after_in_child=channel.close)
    return channel


def enter_scratch_dir(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    os.environ["PWD"] = folder
    # Libraries such as multiprocessing put sockets in $TMPDIR, and a socket's path can have only
    # 107 bytes. So give the folder a short name under /proc, which child processes can use too.
    descriptor = _move_high(os.open(folder, os.O_RDONLY))
    # The native runner replaces this process, and needs the name as well.
    os.set_inheritable(descriptor, True)
    os.environ["TMPDIR"] = f"{os.path.realpath('/proc/self')}/fd/{descriptor}"
    tempfile.tempdir = None
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


def report_faults(stacks_file: str) -> None:
    """Writes Python's stacks to standard error on a crash, and to `stacks_file` on SIGUSR1."""
    faulthandler.enable(2)
    if stacks_file:
        stacks = os.open(stacks_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
        faulthandler.register(signal.SIGUSR1, _move_high(stacks))


def _pad_heap(draw: random.Random) -> None:
    """Leaks blocks of many sizes, since malloc keeps a separate free list for each size."""
    malloc = ctypes.CDLL(None).malloc
    malloc.argtypes = [ctypes.c_size_t]
    for _ in range(128):
        malloc(int(2 ** draw.uniform(4, 20)))


def run_with_random_layout(seed: int, function: Callable[[], None]) -> None:
    """Calls `function` with the heap, mappings and stack shifted at random, unless `seed` is 0.

    Each subject then has its own memory layout, so the effect of layout on speed averages out.
    """
    if seed == 0:
        function()
        return
    draw = random.Random(seed)
    _pad_heap(draw)
    padding: list[object] = [bytes(draw.randrange(2, 480)) for _ in range(draw.randrange(2048))]
    padding += [
        mmap.mmap(-1, mmap.PAGESIZE * int(2 ** draw.uniform(0, 11)), mmap.MAP_PRIVATE)
        for _ in range(16)
    ]
    # The extra arguments of a C call stay on the stack until the call returns.
    ctypes.PYFUNCTYPE(None)(function)(*[0] * draw.randrange(_MAX_STACK_WORDS))
