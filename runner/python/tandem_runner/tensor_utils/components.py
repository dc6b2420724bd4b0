"""Splits a sparse or nested tensor into strided tensors, its components, and rejoins them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from tandem_runner.tensor_utils import storages, tensors

# A key is the whole tensor's name plus a suffix such as ".values".
Components = dict[str, torch.Tensor]


def is_supported(tensor: torch.Tensor) -> bool:
    return tensors.is_plain(tensor) or (tensor.is_nested and not tensor.is_meta)


def _is_strided(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def _split(tensor: Any) -> Components:
    if _is_strided(tensor):
        return {"": tensor}
    if tensor.layout == torch.jagged:
        # Do not detach: two jagged tensors have equal shapes only if they share an offsets object.
        return {f".{name}": getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]}
    tensor = tensor.detach()
    if tensor.is_mkldnn:
        found = {"values": tensor.to_dense()}
    elif tensor.is_nested:
        found = {
            "values": tensor.values(),
            "sizes": tensor._nested_tensor_size(),
            "strides": tensor._nested_tensor_strides(),
            "offsets": tensor._nested_tensor_storage_offsets(),
        }
    else:
        if tensor.layout == torch.sparse_coo:
            found = {"indices": tensor._indices(), "values": tensor._values()}
        else:
            by_rows = tensor.layout in (torch.sparse_csr, torch.sparse_bsr)
            found = {
                "compressed": tensor.crow_indices() if by_rows else tensor.ccol_indices(),
                "indices": tensor.col_indices() if by_rows else tensor.row_indices(),
                "values": tensor.values(),
            }
        found["shape"] = torch.tensor(tensor.shape, dtype=torch.int64)
    return {f".{name}": component.detach() for name, component in found.items()}


def _join(like: Any, components: Components) -> Any:
    named = {suffix.removeprefix("."): component for suffix, component in components.items()}
    if like.layout == torch.jagged:
        return like.__tensor_unflatten__(named, like.__tensor_flatten__()[1], None, None)
    values = named["values"]
    if like.is_mkldnn:
        return values.to_mkldnn()
    if like.is_nested:
        geometry = (named[name].cpu() for name in ("sizes", "strides", "offsets"))
        return torch._nested_view_from_buffer(values, *geometry).detach()
    indices, shape = named["indices"], named["shape"].tolist()
    if like.layout == torch.sparse_coo:
        return torch.sparse_coo_tensor(
            indices, values, shape, is_coalesced=like.is_coalesced(), check_invariants=False
        )
    return torch.sparse_compressed_tensor(
        named["compressed"], indices, values, shape, layout=like.layout, check_invariants=False
    )


def _flatten(named: Mapping[str, torch.Tensor], split: Mapping[int, Components]) -> Components:
    return {
        name + suffix: component
        for name, tensor in named.items()
        for suffix, component in split[id(tensor)].items()
    }


def of(named: Mapping[str, torch.Tensor]) -> Components:
    """Returns the tensors' components without copying. A strided tensor is its own component."""
    return _flatten(named, {id(tensor): _split(tensor) for tensor in named.values()})


@contextmanager
def editing(named: Mapping[str, torch.Tensor]) -> Iterator[Components]:
    """Yields the components, and afterwards applies any in-place edits to the whole tensors."""
    distinct = {id(tensor): tensor for tensor in named.values()}
    split = {key: _split(tensor) for key, tensor in distinct.items()}
    yield _flatten(named, split)
    for key, tensor in distinct.items():
        if not _is_strided(tensor):
            storages.replace(tensor, _join(tensor, split[key]))
