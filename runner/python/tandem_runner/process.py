"""Sets up a freshly forked subject process to run the user's code."""

from __future__ import annotations

import ctypes
import faulthandler
import fcntl
import os
import resource
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tandem_runner.channel import Channel

_PR_SET_PDEATHSIG = 1
# The runner's descriptors move up here, because user code may close or reuse low descriptors.
_HIGH_DESCRIPTOR = 900

_subject_pid: int | None = None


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
