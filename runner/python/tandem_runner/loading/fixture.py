"""Writes and reads the fixture: the uncast weights and inputs that a job's subjects share.

The file holds only a dict of strided tensors, which any version of PyTorch can read.

Nothing here may make a large temporary copy. Freeing the copy would permanently raise glibc's mmap
and trim thresholds, and the model would run at a different speed than in the user's process.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

import torch

from tandem_runner.errors import OUT_OF_MEMORY, InfraError, RunnerError
from tandem_runner.tensor_utils import components, storages, tensors

# Half of glibc's initial mmap threshold.
_PIECE_BYTES = 1 << 16
# A job's disk use, as a multiple of its fixture's size. The worker limits the outputs to fit.
_JOB_DISK_FACTOR = 1.5
_GIB = 1 << 30


class _TooLargeForDiskError(RunnerError):
    """The job is too large. As with a lack of memory, the job fails and is not retried."""

    kind = OUT_OF_MEMORY


def _require_space(path: str, needed: float) -> None:
    folder = os.path.dirname(os.path.abspath(path))
    free = shutil.disk_usage(folder).free
    if needed <= free:
        return
    # Any worker should have 1 GiB free, so retry a job that small on another worker.
    error = InfraError if needed <= _GIB else _TooLargeForDiskError
    raise error(
        f"not enough disk space: the job needs about {needed / _GIB:.2f} GiB for its weights, "
        f"inputs and outputs, and {folder} has {free / _GIB:.2f} GiB free; free some space, or "
        "give the worker a --state-dir on a larger disk"
    )


def _pieces(view: torch.Tensor) -> Iterator[torch.Tensor]:
    """Splits a view until each piece is either small or readable without a copy."""
    is_readable = view.is_contiguous() and not (view.is_conj() or view.is_neg())
    if is_readable or view.numel() * view.itemsize <= _PIECE_BYTES:
        yield view
    elif len(view) == 1:
        yield from _pieces(view[0])
    else:
        rows = max(_PIECE_BYTES // (view[0].numel() * view.itemsize), 1)
        for first in range(0, len(view), rows):
            yield from _pieces(view[first : first + rows])


def _digest(views: Mapping[str, torch.Tensor]) -> str:
    """Hashes values, layout and aliasing.

    Gaps in a storage may be uninitialised, and are skipped.
    """
    digest = hashlib.sha256()
    first_names: dict[int, str] = {}
    for name, view in views.items():
        owner = first_names.setdefault(storages.identity(view), name)
        layout = tuple(view.shape), view.stride(), view.storage_offset()
        digest.update(repr((name, owner, view.dtype, layout)).encode())
        for piece in _pieces(tensors.in_memory_order(view)):
            digest.update(tensors.raw_bytes(piece))
    return digest.hexdigest()


def save(path: str, views: Mapping[str, torch.Tensor], space_factor: float = 1) -> None:
    """Stores strided tensors with their layout, and only the used part of a large storage.

    The disk must have `space_factor` times the size of the file free.
    """
    groups: dict[tuple[int, torch.dtype], list[str]] = defaultdict(list)
    for name, view in views.items():
        groups[storages.identity(view), view.dtype].append(name)
    stored = dict(views)
    dtypes: dict[int, torch.dtype] = {}
    for (_, dtype), names in groups.items():
        part, start = storages.used_part([views[name] for name in names])
        # torch.save refuses to store one address under two dtypes.
        if dtypes.setdefault(part.data_ptr(), dtype) != dtype:
            part = part.clone()
        stored |= {name: storages.view_like(views[name], part, start, dtype) for name in names}
    _require_space(path, space_factor * storages.total_bytes(stored.values()))
    unfinished = f"{path}.{os.getpid()}"
    try:
        with open(unfinished, "wb") as file:
            torch.save(stored, file)
        os.replace(unfinished, path)
    except OSError as error:
        raise InfraError(f"cannot store the model's weights: {error}") from error


def write(path: str, named: Mapping[str, torch.Tensor]) -> str:
    """Writes the fixture, and returns a digest of its contents."""
    views = components.of(named)
    save(path, views, space_factor=_JOB_DISK_FACTOR)
    return _digest(views)


def _convert_from(
    source: torch.Tensor, view: torch.Tensor, dtype: torch.dtype, device: torch.device
) -> None:
    # Free the old storage only after allocating the new one, as a user's own cast would.
    old = view.untyped_storage()
    view.data = source
    storages.convert([(view, dtype)], device)
    del old


def _load(path: str) -> dict[str, torch.Tensor]:
    return dict(torch.load(path, map_location="cpu", weights_only=True, mmap=True))


def unshared(path: str, named: Mapping[str, torch.Tensor]) -> set[str]:
    """Returns the tensors that do not match between the fixture and `named`, by name."""
    stored = {name: (view.shape, view.dtype) for name, view in _load(path).items()}
    found = set()
    for name, tensor in named.items():
        for part, view in components.of({name: tensor}).items():
            if stored.pop(part, None) != (view.shape, view.dtype):
                found.add(name)
    return found | stored.keys()


def read_into(
    path: str,
    named: Mapping[str, torch.Tensor],
    dtype_of: Callable[[str, torch.dtype], torch.dtype],
    device: torch.device,
    is_whole: bool = True,
) -> None:
    """Loads the fixture in place, so that tensors keep their layout and subjects share no pages.

    A parameter that the job casts (to `dtype_of(name, dtype)`) or moves to `device` is converted
    straight from the file. A model built without weights thus never fills host memory in float32.
    If `is_whole` is false, the file may hold more tensors than `named`.
    """
    stored = _load(path)
    with components.editing(named) as views:
        if is_whole and (differing := sorted(stored.keys() ^ views.keys())):
            raise RunnerError(
                "the model must be the same each time it is built, but only some builds have "
                + ", ".join(differing[:5])
            )
        resized = []
        distinct = {id(view): (name, view) for name, view in views.items()}.values()
        sharers = Counter(storages.identity(view) for _, view in distinct)
        alone = {id(view) for _, view in distinct if sharers[storages.identity(view)] == 1}
        for name, view in distinct:
            source, dtype = stored[name], dtype_of(name, view.dtype)
            is_weight = isinstance(view, torch.nn.Parameter) and view.is_cpu and id(view) in alone
            if (source.shape, source.dtype) != (view.shape, view.dtype):
                view.data = source
                resized.append((view, view.dtype))
            elif is_weight and (dtype, device) != (view.dtype, view.device):
                _convert_from(source, view, dtype, device)
            else:
                with torch.inference_mode(view.is_inference()):
                    tensors.overwrite(view, source)
        storages.convert(resized, copy=True)
