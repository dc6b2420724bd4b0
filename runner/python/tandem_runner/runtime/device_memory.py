"""Reads a GPU's memory statistics. `api` is the device's module, such as torch.cuda."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from tandem_runner.channel import Message

# The allocator's peak of reserved bytes, kept across resets of its statistics.
_earlier_peak_bytes = 0


def _peak_reserved(api: Any) -> int:
    global _earlier_peak_bytes
    _earlier_peak_bytes = max(_earlier_peak_bytes, int(api.max_memory_reserved()))
    return _earlier_peak_bytes


def reset_peak(api: Any) -> None:
    """Resets the allocator's peak statistics. The peak that `describe` reports is kept."""
    _peak_reserved(api)
    api.reset_peak_memory_stats()


def describe(api: Any) -> Message:
    """Returns a DeviceMemory message, which is empty if the device is not open or has failed."""
    with suppress(Exception):
        if api.is_initialized():
            free, total = api.mem_get_info()
            statistics = api.memory_stats()
            failures = statistics.get("num_ooms", 0) + statistics.get("num_alloc_retries", 0)
            return {
                "total_bytes": total,
                "free_bytes": free,
                "peak_bytes": _peak_reserved(api),
                "failed_allocations": failures,
            }
    return {}
