"""Describes the PyTorch in this environment without touching a device."""

from __future__ import annotations

import functools
import hashlib
import os
import pkgutil
import platform
import re
import sys
import sysconfig
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import torch

_ABSENT = (None, "", "Unknown")
_TRITON_DISTRIBUTIONS = (
    "triton",
    "pytorch-triton",
    "triton-rocm",
    "pytorch-triton-rocm",
    "triton-xpu",
    "pytorch-triton-xpu",
)


def device_kinds() -> list[str]:
    kinds = ["cpu"]
    if torch.version.hip:
        kinds.append("rocm")
    elif torch.version.cuda:
        kinds.append("cuda")
    if getattr(torch.version, "xpu", None):
        kinds.append("xpu")
    return kinds


def versions() -> dict[str, str]:
    found = {
        "python": platform.python_version(),
        "torch": torch.__version__,
        "torch_git": torch.version.git_version,
        "cuda": torch.version.cuda,
        "rocm": torch.version.hip,
        "xpu": getattr(torch.version, "xpu", None),
    }
    for distribution in _TRITON_DISTRIBUTIONS:
        with suppress(metadata.PackageNotFoundError):
            found["triton"] = metadata.version(distribution)
    return {name: str(version) for name, version in found.items() if version not in _ABSENT}


def packages() -> list[str]:
    """Returns the installed packages, by both import name and distribution name."""
    standard = sysconfig.get_path("stdlib")
    folders = [f for f in sys.path if f != standard and not f.endswith("lib-dynload")]
    names = [module.name for module in pkgutil.iter_modules(folders)]
    names += [path.name.partition("-")[0] for f in folders for path in Path(f).glob("*-info")]
    return sorted({re.sub(r"[-.]", "_", name.lower()) for name in names if name[0] != "_"})


@functools.cache
def build_id() -> str:
    """Hashes each PyTorch file's size and time, as a rebuild may leave the version unchanged."""
    digest = hashlib.sha256(repr(versions()).encode())
    for folder, subfolders, files in os.walk(os.path.dirname(torch.__file__)):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(files):
            with suppress(OSError):
                status = os.stat(os.path.join(folder, name))
                digest.update(repr((folder, name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:32]
