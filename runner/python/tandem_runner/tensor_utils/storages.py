"""Casts and moves strided tensors by their storages, which keeps their layout and aliasing.

`Tensor.to` would make a slice or an expanded tensor dense, and would separate views of one storage.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch

# A storage is trimmed to the range that its views use, if that saves more bytes than this.
_MAX_UNUSED_BYTES = 1 << 20
# A trimmed storage starts at a multiple of this, so that views stay aligned even in 16 bits.
_ALIGNMENT_BYTES = 512


def identity(view: torch.Tensor) -> int:
    """Returns a number that is equal for all views of one storage."""
    return int(view.untyped_storage()._cdata)


def _shares_storage(view: torch.Tensor, base: torch.Tensor) -> bool:
    return base.layout == torch.strided and identity(base) == identity(view)


def total_bytes(views: Iterable[torch.Tensor]) -> int:
    return sum({identity(view): view.untyped_storage().nbytes() for view in views}.values())


def _byte_range(view: torch.Tensor) -> tuple[int, int]:
    first = int(view.storage_offset())
    last = first + sum((size - 1) * stride for size, stride in zip(view.shape, view.stride()))
    return first * view.itemsize, (last + 1) * view.itemsize


def used_part(views: Sequence[torch.Tensor]) -> tuple[torch.UntypedStorage, int]:
    """Returns the slice of their shared storage that the views use, and its offset in bytes."""
    storage = views[0].untyped_storage()
    ranges = [_byte_range(view) for view in views if view.numel()] or [(0, 0)]
    start, end = min(low for low, _ in ranges), max(high for _, high in ranges)
    if storage.nbytes() - (end - start) <= _MAX_UNUSED_BYTES:
        return storage, 0
    start -= start % _ALIGNMENT_BYTES
    return storage[start:end], start


def view_like(
    view: torch.Tensor, storage: torch.UntypedStorage, start: int, dtype: torch.dtype
) -> torch.Tensor:
    """Recreates `view` over `storage`, which replaces the view's storage from byte `start` on."""
    offset = max(int(view.storage_offset()) - start // view.itemsize, 0)
    result = torch.empty(0, dtype=dtype, device=storage.device)
    result.set_(storage, offset, view.shape, view.stride())
    torch._C._set_conj(result, view.is_conj())
    torch._C._set_neg(result, view.is_neg())
    return result


def replace(tensor: torch.Tensor, new: torch.Tensor) -> None:
    """Turns the object `tensor` into `new`, so that every reference to it sees the change.

    Setting `data` has no effect on some layouts, and leaves a view attached to its old base.
    """
    new.requires_grad_(tensor.requires_grad)
    vars(tensor).update(vars(new))
    torch._C._swap_tensor_impl(tensor, new)


def _convert_storage(
    views: Sequence[tuple[torch.Tensor, torch.dtype]],
    old: torch.dtype,
    new: torch.dtype,
    device: torch.device,
) -> None:
    part, start = used_part([view for view, _ in views])
    elements = torch.empty(0, dtype=old, device=part.device).set_(part)
    storage = elements.to(device, new, copy=True).untyped_storage()
    for view, dtype in views:
        view.data = view_like(view, storage, start, dtype)


def convert(
    views: Iterable[tuple[torch.Tensor, torch.dtype]],
    device: torch.device | None = None,
    *,
    copy: bool = False,
) -> None:
    """Casts each tensor and moves it to `device`, in place. With `copy`, all get new storages.

    Views of one storage still share a storage if they are cast alike, or if none of them is cast.
    """
    distinct = {id(view): (view, dtype) for view, dtype in views}.values()
    groups = defaultdict(list)
    for view, dtype in distinct:
        if dtype != view.dtype:
            groups[identity(view), view.dtype.to_real(), dtype.to_real()].append((view, dtype))
        elif copy or (device is not None and device != view.device):
            groups[identity(view), torch.uint8, torch.uint8].append((view, dtype))
    for (_, old, new), group in groups.items():
        _convert_storage(group, old, new, device or group[0][0].device)
    for view, _ in distinct if groups else ():
        # A compiler rebuilds a view from its base, so drop a base that has a different storage.
        if (base := view._base) is not None and not _shares_storage(view, base):
            replace(view, view.detach())
