"""Counts instructions with the processor's own counter, through perf_event_open(2)."""

from __future__ import annotations

import ctypes
import fcntl
import os
import platform
import struct
from collections.abc import Callable

from tandem_runner.errors import InfraError

_SYSTEM_CALLS = {"x86_64": 298, "aarch64": 241}
# The `type` and `config` fields of perf_event_attr.
INSTRUCTIONS = (0, 1)
_DISABLED, _PINNED, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR = 1, 4, 32, 64
_ENABLE, _DISABLE, _RESET = 0x2400, 0x2401, 0x2403
_ADDR_NO_RANDOMIZE = 0x40000


class Counter:
    """Counts this thread's instructions in user space."""

    def __init__(self, event: tuple[int, int] = INSTRUCTIONS) -> None:
        # Pin the counter, because a multiplexed counter gives only an estimate.
        flags = _DISABLED | _PINNED | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
        attributes = struct.pack("=IIQ24xQ16x", event[0], 64, event[1], flags)
        number = _SYSTEM_CALLS.get(platform.machine(), -1)
        arguments = map(ctypes.c_long, (0, -1, -1, 0))
        libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = libc.syscall(number, ctypes.create_string_buffer(attributes), *arguments)
        if self._descriptor < 0:
            raise OSError(ctypes.get_errno(), "cannot open a hardware counter")

    def count(self, work: Callable[[], object]) -> int:
        fcntl.ioctl(self._descriptor, _RESET)
        fcntl.ioctl(self._descriptor, _ENABLE)
        work()
        fcntl.ioctl(self._descriptor, _DISABLE)
        if not (value := os.read(self._descriptor, 8)):
            raise InfraError("another program has taken the processor's counters")
        return int(struct.unpack("=Q", value)[0])

    def close(self) -> None:
        os.close(self._descriptor)


def is_available() -> bool:
    """Tries a counter, because some virtual machines offer a counter that stays at 0."""
    try:
        counter = Counter()
    except OSError:
        return False
    try:
        return counter.count(lambda: sum(range(1000))) > 0
    except InfraError:
        return False
    finally:
        counter.close()


def fix_addresses() -> None:
    """Turns off ASLR for the next exec.

    Addresses are hashed, so they affect the cost of lookups.
    """
    ctypes.CDLL(None).personality(_ADDR_NO_RANDOMIZE)
