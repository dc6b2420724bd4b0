"""Finds tandem-native, and checks that it matches this PyTorch."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from tandem_runner.errors import RunnerError, UnsupportedError
from tandem_runner.runtime import installation

NAME = "tandem-native"
CHOICE_VARIABLE = "TANDEM_NATIVE_RUNNER"
# The worker sets this variable to a cache folder, which differs for each version of tandem.
_CACHE_VARIABLE = "TANDEM_NATIVE_CACHE"
_GPU_LIBRARIES = {"cuda": "libtorch_cuda.so", "rocm": "libtorch_hip.so", "xpu": "libtorch_xpu.so"}


def libtorch() -> Path:
    return Path(torch.__file__).with_name("lib") / "libtorch_cpu.so"


def cached_path() -> Path | None:
    """Returns the path in the cache of the runner built for this PyTorch."""
    cache = os.environ.get(_CACHE_VARIABLE)
    return Path(cache, installation.build_id(), NAME) if cache else None


def build_advice() -> str:
    build = f"`tandem doctor --build-native --python default={sys.executable}`"
    if os.environ.get(CHOICE_VARIABLE):
        return f"unset {CHOICE_VARIABLE}, and build one with {build}"
    return f"build one with {build}"


@dataclass(frozen=True)
class Executable:
    path: str
    version: str
    library: str

    @staticmethod
    def at(path: str) -> Executable:
        # Try the runner now: after the exec, a failure to start would look like a crash.
        probe = subprocess.run([path, "--version"], check=False, capture_output=True, text=True)
        if probe.returncode != 0:
            raise RunnerError(f"{path} does not start: {probe.stderr.strip()}; {build_advice()}")
        version, _, library = probe.stdout.strip().partition("\n")
        return Executable(path, version, library)

    @staticmethod
    def find() -> Executable:
        cached = cached_path()
        default = str(cached) if cached and cached.exists() else NAME
        name = os.environ.get(CHOICE_VARIABLE) or default
        if (path := shutil.which(name)) is None:
            raise UnsupportedError(f"there is no native runner {name}; {build_advice()}")
        return Executable.at(path)

    def require_version(self, version: str, whose: str) -> None:
        """Raises unless the releases match.

        LibTorch does not know a suffix such as +cu128 or a0.
        """
        if re.findall(r"\d+", version)[:3] != self.version.split("."):
            raise RunnerError(
                f"{whose} PyTorch {version}, but {self.path} was built against LibTorch "
                f"{self.version}; {build_advice()}"
            )

    def require_device(self, kind: str) -> None:
        """Raises unless the runner's LibTorch has the library for this kind of device."""
        if kind == "cpu" or not self.library:
            return
        if not Path(self.library).with_name(_GPU_LIBRARIES[kind]).exists():
            raise RunnerError(
                f"the job runs on {kind}, but {self.path} was built against a LibTorch without "
                f"{kind}; {build_advice()}"
            )

    def library_mismatch(self) -> str:
        """Returns a warning if the runner loads a LibTorch other than this PyTorch's own."""
        with suppress(OSError):
            if not libtorch().samefile(self.library):
                return f"{self.path} loads {self.library} instead of this PyTorch's LibTorch"
        return ""
