"""Maps a job's dtype to the dtypes of its tensors and to autocast."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

import torch

from tandem_runner.errors import UnsupportedError, suggest
from tandem_runner.runtime.devices import Device

_STORED_AS = {
    "float32": torch.float32,
    "bfloat16": torch.bfloat16,
    "float16": torch.float16,
    "amp": torch.float32,
}
_WIDENED = {
    torch.float16: torch.float64,
    torch.bfloat16: torch.float64,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}


class Precision:
    def __init__(self, dtype: str, widen: bool, device: Device) -> None:
        if dtype not in _STORED_AS:
            raise UnsupportedError(f"there is no dtype {dtype}{suggest(dtype, _STORED_AS)}")
        self.stored_dtype = _STORED_AS[dtype]
        self._widen = widen
        self._device_type = device.torch_device.type
        self.autocast_dtype = (
            torch.get_autocast_dtype(self._device_type) if dtype == "amp" and not widen else None
        )
        device.require(torch.float64 if widen else self.autocast_dtype or self.stored_dtype)

    @property
    def compute_dtype(self) -> torch.dtype:
        return self.autocast_dtype or self.stored_dtype

    def rounded(self, dtype: torch.dtype) -> torch.dtype:
        """Returns the dtype that every subject, even the reference, first rounds a tensor to."""
        return self.stored_dtype if dtype == torch.float32 else dtype

    def widened(self, dtype: torch.dtype) -> torch.dtype:
        """Returns a wider dtype in the reference, and `dtype` itself in other subjects."""
        return _WIDENED.get(dtype, dtype) if self._widen else dtype

    def autocast(self) -> AbstractContextManager[object]:
        if self.autocast_dtype is None:
            return nullcontext()
        # Disable the cache: one context spans many calls, and eager would cast only in the first.
        return torch.autocast(self._device_type, self.autocast_dtype, cache_enabled=False)
