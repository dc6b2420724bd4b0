"""Writes new values into the model's input tensors for each timed call.

Floats are scaled by factors from 0.5 to 1, which keeps their signs and zeros. Integers, such as
tokens, are shuffled within their rows. runner/native/new_inputs.cc does the same.
"""

from __future__ import annotations

import math

import torch

from tandem_runner.tensor_utils import tensors

# After this many calls with one seed, the inputs repeat.
_PERIOD = 1 << 16
# An odd step visits every offset once in a period.
_OFFSET_STEP = 40503
# A window of factors covers the last dimensions, and has at least this many elements if it can.
_MIN_WINDOW = 64
# A row this short may be a box or a point, whose elements must share a factor to stay in order.
_MAX_COORDINATE_ROW = 8
# With fewer columns, there are too few permutations to give each call its own.
_MIN_COLUMNS = 8
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64)
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def _is_ascending(tensor: torch.Tensor) -> bool:
    return tensor.shape[-1] > 2 and bool((tensor[..., 1:] >= tensor[..., :-1]).all())


def _inner_columns(tensor: torch.Tensor) -> range:
    """Returns the columns to shuffle: all but each row's first and last token and its padding."""

    def margin(rows: torch.Tensor) -> int:
        run = int((rows == rows[..., :1]).long().cumprod(-1).sum(-1).max())
        return run if run == 1 else run + 1

    return range(margin(tensor), tensor.shape[-1] - margin(tensor.flip(-1)))


def is_scalable(tensor: torch.Tensor) -> bool:
    """Rejects a single number, which is more likely a setting that compilers specialise on."""
    return (
        tensor.layout == torch.strided
        and tensor.dtype in _FLOATS
        and tensors.unexpanded(tensor).numel() > 1
    )


def _is_data(tensor: torch.Tensor) -> bool:
    """Returns False for masks, positions, offsets and single numbers."""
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
    """Returns whether the tensor can get new values. Symmetric matrices and short rows cannot."""
    if not _is_data(tensor):
        return False
    tensor = tensors.unexpanded(tensor)
    if tensor.dtype in _INTEGERS:
        return len(_inner_columns(tensor)) >= _MIN_COLUMNS
    is_square = tensor.ndim > 1 and tensor.shape[-1] == tensor.shape[-2] > 1
    return not (is_square and torch.equal(tensor, tensor.mT))


def is_fixed_data(tensor: torch.Tensor) -> bool:
    """Returns whether the tensor cannot get new values, although a backend could exploit that.

    Labels do not count: a backend gains nothing from fixed labels.
    """
    if not tensors.is_plain(tensor) or tensor.layout != torch.strided:
        return True
    return tensor.ndim > 1 and _is_data(tensor) and not is_ordinary_data(tensor)


class _Input:
    """One input tensor, with its original values and a table of random factors."""

    def __init__(self, tensor: torch.Tensor, dtype: torch.dtype) -> None:
        self._target = tensors.unexpanded(tensor)
        # Keep the values in the job's dtype, so that the reference gets the same rounded values.
        self._original = tensors.off_heap(self._target.shape, dtype, tensor.device)
        self._original.copy_(self._target)
        self._columns: range | None = None
        if dtype in _INTEGERS:
            self._columns = _inner_columns(self._target)
            window = [len(self._columns)]
        else:
            window = list(self._target.shape)
            if len(window) > 1 and window[-1] <= _MAX_COORDINATE_ROW:
                window[-1] = 1
            while math.prod(window[1:]) >= _MIN_WINDOW:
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
        """Varies the tensors at the indexes `chosen` of `data`.

        They must hold the user's values.
        """
        self._inputs = [_Input(*data[index]) for index in chosen]
        self._seed = 0

    def write(self, seed: int, index: int) -> None:
        if seed != self._seed:
            self._seed = seed
            for position, item in enumerate(self._inputs):
                item.reseed(seed + position)
        for item in self._inputs:
            item.write(index * _OFFSET_STEP % _PERIOD)

    def restore(self) -> None:
        for item in self._inputs:
            item.restore()
