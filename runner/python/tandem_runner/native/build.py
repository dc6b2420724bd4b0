"""Compiles tandem-native against this PyTorch.

This calls the compiler directly, because PyTorch's CMake files for a CUDA build require the CUDA
toolkit, which the runner does not use.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from tandem_runner.errors import RunnerError
from tandem_runner.native.executable import Executable, libtorch


def _compiler() -> list[str]:
    words = shlex.split(os.environ.get("CXX", "")) or ["g++"]
    if shutil.which(words[0]) is None:
        raise RunnerError(f"there is no {words[0]}; install a C++20 compiler, or name one in CXX")
    return words


def _libtorch_options() -> list[str]:
    # conda keeps the libraries and most headers in the environment's own lib and include.
    libraries = libtorch().resolve().parent
    folders = [libtorch().parents[1] / "include", libraries.with_name("include")]
    folders += [folder / "torch/csrc/api/include" for folder in folders]
    if not any((folder / "ATen").is_dir() for folder in folders):
        raise RunnerError(f"this PyTorch has no C++ headers in {folders[0]}")
    return [
        *(f"-isystem{folder}" for folder in folders),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        f"-L{libraries}",
        *("-Xlinker", "-rpath", "-Xlinker", str(libraries)),
        # libtorch has no code of its own, but loads the library for the build's kind of device.
        "-Wl,--no-as-needed,--allow-shlib-undefined,--disable-new-dtags,-z,now",
        *("-ltorch", "-ltorch_cpu", "-lc10", "-ldl", "-pthread"),
    ]


def build(sources: Path, target: Path) -> None:
    files = sorted(path.relative_to(sources) for path in sources.glob("runner/native/*.cc"))
    if not files:
        raise RunnerError(f"{sources} lacks the runner's sources; unpack the whole archive")
    command = [*_compiler(), "-std=c++20", "-O2", "-DNDEBUG", "-w", f"-I{sources}"]
    command += ["-x", "c++", "-", *_libtorch_options()]
    print(f"tandem: building the native runner for PyTorch {torch.__version__}", file=sys.stderr)
    # Compile all files as one unit, because the libraries' templates take most of the time.
    unit = "".join(f'#include "{file}"\n' for file in files)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        if subprocess.run([*command, "-o", str(draft)], input=unit, text=True).returncode != 0:
            raise RunnerError(f"{command[0]} failed; its errors are above")
        Executable.at(str(draft))
        draft.replace(target)
