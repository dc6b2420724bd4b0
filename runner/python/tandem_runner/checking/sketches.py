"""Sketches a large output on its device: one value for each block of consecutive elements.

core/accuracy/elements.h describes the format. runner/native/sketches.cc writes the same bytes.
"""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import torch

from tandem_runner.tensor_utils import tensors

# Returns the elements of a tensor that a timed call samples.
Sampler = Callable[[torch.Tensor], Sequence[float]]

_HEADER = struct.Struct("<QQ16d")
_NO_SAMPLES = [0.0] * 16
_BYTES_PER_VALUE = 4
# With fewer values in a sketch, the measured error would be too noisy to compare.
_MIN_VALUES = 1024
# The number of elements processed at once. The tables of random numbers have this length too.
_CHUNK = 1 << 20
# Values beyond these limits are attention masks. The worker's tensor comparison has the same
# limits.
_NEGATIVE_MASK, _POSITIVE_MASK, _MAX_MASK = -9900.0, 9.9e8, 1e30
_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def count_numbers(tensor: torch.Tensor) -> int:
    return tensor.numel() * (2 if tensor.is_complex() else 1)


def job_block_size(outputs_file: str, max_bytes: int, counts: Iterable[int]) -> int:
    """Returns the job's block size.

    The first subject chooses it, as subjects' outputs may differ.
    """
    if not max_bytes:
        return 1
    record = Path(outputs_file).with_name("block-size")
    if not record.exists():
        record.write_text(str(min(math.ceil(sum(counts) * _BYTES_PER_VALUE / max_bytes), _CHUNK)))
    return int(record.read_text())


def _as_numbers(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach() if tensor.layout == torch.strided else tensors.dense(tensor)
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj())
    return tensor.view(_SIGNED[tensor.dtype]) if tensor.dtype in _SIGNED else tensor


def _row_major(tensor: torch.Tensor, start: int, stop: int) -> torch.Tensor:
    if tensor.is_contiguous() or stop - start == tensor.numel():
        return tensor.reshape(-1)[start:stop]
    return tensor.take(torch.arange(start, stop, device=tensor.device))


class _Workspace:
    """The random numbers and the working memory for one device and dtype."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.work = tensors.off_heap([_CHUNK], dtype, device)
        self.signs = tensors.off_heap([_CHUNK], dtype, device)
        self.signs.copy_(tensors.hashed(_CHUNK, 0).bitwise_right_shift_(31)).mul_(-2).add_(1)

    @functools.cached_property
    def multipliers(self) -> torch.Tensor:
        """Returns random odd 64-bit numbers."""
        high, low = tensors.hashed(_CHUNK, 1), tensors.hashed(_CHUNK, 2)
        return high.bitwise_left_shift_(32).bitwise_or_(low).bitwise_or_(1).to(self.work.device)

    def chunks(self, numbers: torch.Tensor, block: int) -> Iterator[tuple[slice, torch.Tensor]]:
        """Yields a range of blocks, and a copy of their elements with a row for each block."""
        step = _CHUNK - _CHUNK % block
        for start in range(0, numbers.numel(), step):
            count = min(step, numbers.numel() - start)
            rows = -(-count // block)
            self.work[:count].copy_(_row_major(numbers, start, start + count))
            self.work[count : rows * block].zero_()
            first = start // block
            yield slice(first, first + rows), self.work[: rows * block].view(rows, block)


def _like(rows: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    return table[: rows.numel()].view(rows.shape)


def _take_masks(rows: torch.Tensor) -> torch.Tensor:
    """Removes the mask values from `rows`, and returns them.

    From half the mask limit upwards, only part of an element is moved, so that rounding near the
    limit changes little.
    """
    rows.masked_fill_(rows.isinf(), 0).clamp_(-_MAX_MASK, _MAX_MASK)
    negative = torch.maximum(rows, _NEGATIVE_MASK - rows).clamp_(max=0)
    ordinary = torch.minimum(rows, _POSITIVE_MASK - rows).clamp_(min=0).add_(negative)
    masks = rows - ordinary
    rows.copy_(ordinary)
    return masks


def _hash_integers(workspace: _Workspace, numbers: torch.Tensor, block: int) -> torch.Tensor:
    sums = tensors.off_heap([-(-numbers.numel() // block)], torch.int64, numbers.device)
    for blocks, rows in workspace.chunks(numbers, block):
        rows.mul_(_like(rows, workspace.multipliers)).bitwise_right_shift_(32)
        torch.sum(rows, 1, out=sums[blocks])
    return tensors.off_heap(sums.shape, torch.float64).copy_(sums).div_(2.0**32)


def _sum_floats(
    workspace: _Workspace, numbers: torch.Tensor, block: int
) -> tuple[int, list[torch.Tensor]]:
    """Returns a digest of the infinities, and the block sums of the values and of any masks."""
    sums = tensors.off_heap([-(-numbers.numel() // block)], workspace.work.dtype, numbers.device)
    mask_sums = None
    infinities = 0
    for blocks, rows in workspace.chunks(numbers, block):
        signs = _like(rows, workspace.signs)
        lowest, highest = torch.stack(rows.aminmax()).tolist()
        if not (lowest > _NEGATIVE_MASK / 2 and highest < _POSITIVE_MASK / 2):
            kinds = rows.isposinf().long().sub_(rows.isneginf().long())
            digest = int(kinds.mul_(_like(rows, workspace.multipliers)).sum())
            infinities += (2 * blocks.start + 1) * digest
            masks = _take_masks(rows)
            mask_sums = torch.zeros_like(sums) if mask_sums is None else mask_sums
            mask_sums[blocks] = (masks.abs() * 1.5 + masks * signs * 0.5).sum(1)
        torch.sum(rows.mul_(signs), 1, out=sums[blocks])
    parts = [sums] if mask_sums is None else [sums, mask_sums]
    return infinities % 2**64, [part.div_(math.sqrt(block)) for part in parts]


class Sketcher:
    """Writes the sketches of one call's outputs."""

    def __init__(self, block_size: int, sampler: Sampler | None) -> None:
        self._block_size, self._sampler = block_size, sampler
        self._workspace = functools.cache(_Workspace)

    def _block_for(self, tensor: torch.Tensor) -> int:
        return min(self._block_size, count_numbers(tensor) // _MIN_VALUES)

    def applies_to(self, tensor: torch.Tensor) -> bool:
        return self._block_for(tensor) > 1

    def write(self, file: BinaryIO, tensor: torch.Tensor) -> int:
        """Writes the tensor's sketch, and returns the number of blocks."""
        numbers, block = _as_numbers(tensor), self._block_for(tensor)
        if numbers.is_floating_point():
            wide = torch.promote_types(numbers.dtype, torch.float32)
            infinities, parts = _sum_floats(self._workspace(numbers.device, wide), numbers, block)
        else:
            workspace = self._workspace(numbers.device, torch.int64)
            infinities, parts = 0, [_hash_integers(workspace, numbers, block)]
        samples = self._sampler(tensor) if self._sampler else _NO_SAMPLES
        file.write(_HEADER.pack(infinities, len(parts) - 1, *samples))
        for part in parts:
            file.write(tensors.raw_bytes(part))
        return len(parts[0])
