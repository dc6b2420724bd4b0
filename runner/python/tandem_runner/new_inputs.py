"""Gives each timed call input values that no call has had, in the tensors that the user made.

Floats are scaled by factors from 0.5 to 1, which keeps their signs and zeros. Integers, such
as tokens, change places within their rows. runner/native/new_inputs.cc does the same.
"""

from __future__ import annotations

import math

import torch

from tandem_runner import tensors

# After this many calls with one seed, the inputs repeat.
_PERIOD = 1 << 16
# An odd step visits every offset once in a period.
_OFFSET_STEP = 40503
# One window of factors covers the last dimensions, up to at least this many elements.
_LEAST_WINDOW = 64
# A row this short may be a box or a point, whose elements must share a factor to stay in order.
_LONGEST_RECORD = 8
# Fewer columns have too few orders for every call to get its own.
_LEAST_COLUMNS = 8
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64)
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def _is_ascending(tensor: torch.Tensor) -> bool:
    return tensor.shape[-1] > 2 and bool((tensor[..., 1:] >= tensor[..., :-1]).all())


def _inner_columns(tensor: torch.Tensor) -> range:
    """Leaves out each row's first and last token, and any padding beyond them."""

    def margin(rows: torch.Tensor) -> int:
        run = int((rows == rows[..., :1]).long().cumprod(-1).sum(-1).max())
        return run if run == 1 else run + 1

    return range(margin(tensor), tensor.shape[-1] - margin(tensor.flip(-1)))


def is_scalable(tensor: torch.Tensor) -> bool:
    """A single number is more likely a setting than data, and compilers specialise on it."""
    return (
        tensor.layout == torch.strided
        and tensor.dtype in _FLOATS
        and tensors.unexpanded(tensor).numel() > 1
    )


def _is_data(tensor: torch.Tensor) -> bool:
    """False for masks, positions, offsets and single numbers."""
    if not (is_scalable(tensor) or (tensor.layout == torch.strided and tensor.dtype in _INTEGERS)):
        return False
    tensor = tensors.unexpanded(tensor)
    if tensor.is_complex():
        return True
    if tensor.numel() < 2 or _is_ascending(tensor):
        return False
    lowest, highest = tensor.aminmax()
    return tensor.numel() == 2 or not ((tensor == lowest) | (tensor == highest)).all()


def is_ordinary_data(tensor: torch.Tensor) -> bool:
    """Whether it can get new values. A symmetric matrix or a short row of tokens cannot."""
    if not _is_data(tensor):
        return False
    tensor = tensors.unexpanded(tensor)
    if tensor.dtype in _INTEGERS:
        return len(_inner_columns(tensor)) >= _LEAST_COLUMNS
    is_square = tensor.ndim > 1 and tensor.shape[-1] == tensor.shape[-2] > 1
    return not (is_square and torch.equal(tensor, tensor.mT))


def is_fixed_data(tensor: torch.Tensor) -> bool:
    """Whether it keeps its values though a backend could gain by that, as it cannot by labels."""
    if not tensors.is_plain(tensor) or tensor.layout != torch.strided:
        return True
    return tensor.ndim > 1 and _is_data(tensor) and not is_ordinary_data(tensor)


class _Input:
    def __init__(self, tensor: torch.Tensor, dtype: torch.dtype) -> None:
        self._target = tensors.unexpanded(tensor)
        # In the job's dtype, so that the reference gets the same rounded values.
        self._original = tensors.off_heap(self._target.shape, dtype, tensor.device)
        self._original.copy_(self._target)
        self._columns: range | None = None
        if dtype in _INTEGERS:
            self._columns = _inner_columns(self._target)
            window = [len(self._columns)]
        else:
            window = list(self._target.shape)
            if len(window) > 1 and window[-1] <= _LONGEST_RECORD:
                window[-1] = 1
            while math.prod(window[1:]) >= _LEAST_WINDOW:
                del window[0]
        self._window = window
        self._strides = [math.prod(window[i + 1 :]) for i in range(len(window))]
        self._factors = tensors.off_heap(
            [math.ceil(math.prod(window) / _PERIOD) + 1, _PERIOD],
            dtype if dtype.is_floating_point else torch.float32,
            tensor.device,
        )

    def reseed(self, seed: int) -> None:
        factors = tensors.off_heap([_PERIOD], torch.float32)
        factors.copy_(tensors.hashed(_PERIOD, seed).bitwise_right_shift_(9))
        self._factors.copy_(factors.div_(1 << 24).add_(0.5))

    def write(self, offset: int) -> None:
        factors = self._factors.as_strided(self._window, self._strides, offset)
        if self._columns:
            inner = slice(self._columns.start, self._columns.stop)
            self._target[..., inner] = self._original[..., inner][..., factors.argsort(stable=True)]
        elif self._target.dtype == self._original.dtype:
            torch.mul(self._original, factors, out=self._target)
        else:
            self._target.copy_(self._original * factors)

    def restore(self) -> None:
        self._target.copy_(self._original)


class NewInputs:
    def __init__(self, data: list[tuple[torch.Tensor, torch.dtype]], chosen: list[int]) -> None:
        """The tensors of `data` must hold the user's values. `chosen` are places in that list."""
        self._inputs = [_Input(*data[place]) for place in chosen]
        self._seed = 0

    def write(self, seed: int, index: int) -> None:
        if seed != self._seed:
            self._seed = seed
            for place, one in enumerate(self._inputs):
                one.reseed(seed + place)
        for one in self._inputs:
            one.write(index * _OFFSET_STEP % _PERIOD)

    def restore(self) -> None:
        for one in self._inputs:
            one.restore()
