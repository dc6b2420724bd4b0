"""Shares Inductor's compiler probes and precompiled headers among an environment's jobs.

Inductor would redo both for every empty cache. Neither depends on the model, so their time is left
out of compile time.
"""

from __future__ import annotations

import fcntl
import functools
import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tandem_runner.compiler import compile_time
from tandem_runner.runtime import installation


@functools.cache
def _processor_features() -> str:
    """Returns the CPU's flags: Inductor uses -march=native, and hosts may share the cache."""
    with open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")


def _compiler() -> tuple[str | None, str]:
    builder: Any = sys.modules["torch._inductor.cpp_builder"]
    compiler = builder.get_cpp_compiler()
    return shutil.which(compiler), builder.get_compiler_version_info(compiler)


@compile_time.excluded()
def _once(root: Path, key: Callable[[], object], make: Callable[[Path | None], str]) -> str:
    """Returns the result of `make`, cached on disk under `key`. An empty result is not cached.

    `make` is given a folder for its files, or None if the cache cannot be used.
    """
    try:
        identity = (installation.build_id(), _processor_features(), _compiler(), key())
        entry = root / hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        root.mkdir(parents=True, exist_ok=True)
        lock = entry.with_suffix(".lock").open("w")
    except Exception:
        return make(None)
    with lock:
        # The kernel releases this lock however its holder dies.
        fcntl.flock(lock, fcntl.LOCK_EX)
        return _read_or_make(entry, make)


def _read_or_make(entry: Path, make: Callable[[Path], str]) -> str:
    answer_file = entry / "answer"
    with suppress(OSError):
        if answer := answer_file.read_text():
            return answer
    # The answer is written last, so anything else here is from a process that was killed.
    shutil.rmtree(entry, ignore_errors=True)
    entry.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=entry))
    answer = make(folder)
    (folder / "answer").write_text(answer)
    (folder / "answer").replace(answer_file)
    return answer


def _share_probes(root: Path) -> None:
    isa_class: Any = sys.modules["torch._inductor.cpu_vec_isa"].VecISA
    probe = isa_class.check_build

    def check_build(isa: Any, *args: Any, **kwargs: Any) -> bool:
        # Do not cache a failure: it may be temporary, and would slow every later kernel.
        return bool(
            _once(
                root,
                lambda: (isa.build_arch_flags(), isa.build_macro(), args, kwargs),
                lambda _: "works" if probe(isa, *args, **kwargs) else "",
            )
        )

    isa_class.check_build = check_build


def _share_headers(root: Path) -> None:
    codecache: Any = sys.modules["torch._inductor.codecache"]
    precompile = codecache._precompile_header

    @functools.cache
    def precompile_header(*args: Any, **kwargs: Any) -> str:
        def make(folder: Path | None) -> str:
            codecache._HEADER_DIR = str(folder or tempfile.mkdtemp())
            codecache._HEADER_LOCK_DIR = tempfile.mkdtemp()
            return str(precompile(*args, **kwargs))

        # The key is the header's name and the whole command line.
        return _once(root, lambda: (args[0], args[1]), make)

    codecache._precompile_header = precompile_header


def share(folder: str) -> None:
    """Takes effect if Inductor has been imported."""
    with suppress(KeyError, AttributeError):
        _share_probes(Path(folder, "probes"))
    with suppress(KeyError, AttributeError):
        _share_headers(Path(folder, "headers"))
