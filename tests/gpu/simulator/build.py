"""Compiles the simulator into tandem's cache, against the headers of a CUDA build of PyTorch.

As a program, `build.py PREFIX` prints the compile_commands.json that clang-tidy needs.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
_OPERATOR_SOURCES = [HERE / "emulation.cc", HERE / "operators.cc"]
_TOOL_SOURCE = HERE / "nvidia_smi.cc"
_RUNTIME_SOURCES = sorted({*HERE.glob("*.cc")} - {*_OPERATOR_SOURCES, _TOOL_SOURCE})


@dataclass(frozen=True)
class Build:
    # The environment that has the PyTorch for which the simulator was built.
    prefix: Path
    # The folder with nvidia-smi and libcuda.so.1, which is the runtime, driver and NVML in one.
    runtime: Path
    # The library that replaces PyTorch's kernels.
    operators: Path


def _compiler_options(prefix: Path) -> list[str]:
    packages = _packages(prefix)
    # CUDA's headers include the crt/ headers, which only Triton ships.
    folders = ("nvidia/cu13/include", "triton/backends/nvidia/include", "torch/include")
    includes = [f"-isystem{packages / folder}" for folder in folders]
    return ["-std=c++20", "-O1", "-fPIC", "-Wall", "-Wno-stringop-overflow", *includes]


def build(prefix: Path) -> Build:
    """Builds the simulator, or finds it in the cache. A build takes about a minute."""
    runtime = _cached(
        [*_RUNTIME_SOURCES, _TOOL_SOURCE, *HERE.glob("*.h")],
        lambda folder: _build_runtime(prefix, folder),
    )
    version = _packages(prefix) / "torch/version.py"
    operators = _cached(
        [*_OPERATOR_SOURCES, *HERE.glob("*.h"), version],
        lambda folder: _build_operators(prefix, folder),
    )
    return Build(prefix, runtime, operators / "operators.so")


def _packages(prefix: Path) -> Path:
    return next(prefix.glob("lib/python3*/site-packages"))


def _cached(inputs: Sequence[Path], make: Callable[[Path], None]) -> Path:
    """Returns a cached folder for the content of `inputs`, calling `make` to fill a new folder."""
    contents = [path.read_bytes() for path in sorted([*inputs, HERE / "build.py"])]
    digest = hashlib.sha256(b"".join(contents)).hexdigest()
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("TANDEM_CACHE_DIR") or user_cache / "tandem")
    folder = cache / "builds" / f"gpu-simulator-{digest[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(folder)
    return folder


def _compile(prefix: Path, output: Path, *arguments: str | Path) -> None:
    subprocess.run(["g++", *_compiler_options(prefix), *arguments, "-o", output], check=True)


def _build_runtime(prefix: Path, folder: Path) -> None:
    # Triton and Inductor link against driver functions that they never call here.
    header = (_packages(prefix) / "nvidia/cu13/include/cuda.h").read_text()
    unsupported = folder / "unsupported.cc"
    unsupported.write_text(
        "".join(
            f'extern "C" [[gnu::weak]] int {name}() {{ return 801; }}  // Not supported.\n'
            for name in sorted(set(re.findall(r"\bcu[A-Z]\w+", header)))
        )
    )
    library = folder / "libcuda.so.1"
    _compile(prefix, library, "-shared", "-Wl,-soname,libcuda.so.1", *_RUNTIME_SOURCES, unsupported)
    for name in ("libcuda.so", "libnvidia-ml.so.1"):
        (folder / name).symlink_to(library.name)
    _compile(prefix, folder / "nvidia-smi", _TOOL_SOURCE, HERE / "machine.cc")


def _build_operators(prefix: Path, folder: Path) -> None:
    # No RPATH is needed: the process has loaded PyTorch's libraries before it loads operators.so.
    libraries = [f"-l{name}" for name in ("torch_cuda", "torch_cpu", "c10_cuda", "c10")]
    search = f"-L{_packages(prefix) / 'torch/lib'}"
    _compile(prefix, folder / "operators.so", "-shared", *_OPERATOR_SOURCES, search, *libraries)


def _compile_commands(prefix: Path) -> list[dict[str, str]]:
    compiler = shlex.join(["g++", *_compiler_options(prefix), "-o", os.devnull, "-c"])
    return [
        {"directory": str(HERE), "file": source, "command": f"{compiler} {shlex.quote(source)}"}
        for source in map(str, HERE.glob("*.cc"))
    ]


if __name__ == "__main__":
    print(json.dumps(_compile_commands(Path(sys.argv[1]))))
