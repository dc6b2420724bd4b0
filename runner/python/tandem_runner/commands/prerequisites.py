"""For `tandem doctor`: prints, as JSON, what backends and models need and this environment lacks.

The argument lists the kinds of device on this host, separated by commas.
"""

from __future__ import annotations

import ctypes.util
import importlib
import importlib.util
import json
import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from tandem_runner import backends
from tandem_runner.errors import MODEL_LIBRARIES
from tandem_runner.runtime import installation

_NEED_THE_TOOLKIT = "aot_inductor, inductor_cpp_wrapper and libtorch_aoti"


class Missing(NamedTuple):
    message: str
    # The fix is empty for an optional package, which the doctor only mentions.
    fix: str = ""


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _compiler(
    variable: str, defaults: list[str], language: str, needed_by: str
) -> Iterator[Missing]:
    names = shlex.split(os.environ.get(variable, ""))[:1] or defaults
    if not any(map(shutil.which, names)):
        yield Missing(
            f"there is no {names[0]}, which {needed_by} needs",
            f"install a {language} compiler, or name one in {variable}",
        )


def _for_any_device() -> Iterator[Missing]:
    yield from _compiler("CXX", ["g++"], "C++", "Inductor")
    # Ask for posix_prefix: Debian's default scheme points to /usr/local, which has no headers.
    headers = Path(sysconfig.get_path("include", "posix_prefix"))
    if not (headers / "Python.h").exists():
        yield Missing(
            f"there is no Python.h in {headers}, which Inductor needs",
            "install this Python's headers, such as the package python3-dev",
        )
    for library in MODEL_LIBRARIES:
        if not _is_installed(library):
            yield Missing(f"models from {library} are skipped, as it is not installed")


def _toolkit(name: str, variable: str, header: str) -> Iterator[Missing]:
    """Looks for the toolkit in the folder where PyTorch looks."""
    home = getattr(importlib.import_module("torch.utils.cpp_extension"), variable)
    # conda keeps the headers in a folder for each processor.
    patterns = (f"include/{header}", f"targets/*/include/{header}")
    if not home or not any(any(Path(home).glob(pattern)) for pattern in patterns):
        where = f" in {home}" if home else ""
        yield Missing(
            f"there is no {name}{where}, which {_NEED_THE_TOOLKIT} need",
            f"install the {name}, and set {variable} to its folder",
        )


def _for_gpu(kind: str) -> Iterator[Missing]:
    if not _is_installed("triton"):
        yield Missing(
            "there is no Triton, which Inductor needs on a GPU",
            "install the Triton that this PyTorch asks for",
        )
    yield from _compiler("CC", ["gcc", "clang"], "C", "Triton")
    if kind == "cuda":
        # Look for this header, because the CUDA runtime's wheel has the other headers too.
        yield from _toolkit(f"CUDA {torch.version.cuda} toolkit", "CUDA_HOME", "crt/host_config.h")
    if kind == "rocm":
        yield from _toolkit("ROCm toolkit", "ROCM_HOME", "hip/hip_runtime.h")
        if not _is_installed("amdsmi"):
            yield Missing(
                "there is no amdsmi package, so PyTorch opens the GPU to count devices, and jobs "
                "start slowly",
                f"{shlex.quote(sys.executable)} -m pip install /opt/rocm/share/amd_smi",
            )
    if kind == "xpu" and not ctypes.util.find_library("ze_loader"):
        yield Missing(
            "there is no Level Zero loader, which Inductor needs",
            "install Intel's packages libze1 and libze-dev",
        )


def _for_optional_backends(kinds: list[str]) -> Iterator[Missing]:
    for name, backend in backends.built_in().items():
        if set(kinds) & set(backend.device_kinds) and (package := backend.missing_package()):
            yield Missing(f"{name} jobs are skipped, as {package} is not installed")


def find_missing(host_kinds: list[str]) -> list[Missing]:
    kinds = [kind for kind in installation.device_kinds() if kind in host_kinds]
    for_gpus = [item for kind in kinds if kind != "cpu" for item in _for_gpu(kind)]
    return [*_for_any_device(), *for_gpus, *_for_optional_backends(kinds)]


if __name__ == "__main__":
    print(json.dumps([item._asdict() for item in find_missing(sys.argv[1].split(","))]))
