"""A simulated machine: a folder with settings, shared state, and its Python and nvidia-smi."""

from __future__ import annotations

import dataclasses
import shlex
import subprocess
from pathlib import Path
from typing import Any

from simulator.build import Build


@dataclasses.dataclass(frozen=True)
class Settings:
    name: str = "NVIDIA H100 80GB HBM3"
    # At most 8.
    cards: int = 1
    # Whether each card is in MIG mode, with one instance that has all its memory.
    mig: bool = False
    # Each card's memory, which all processes share.
    memory_mib: float = 8192
    # The memory that a process's CUDA context takes before any allocation.
    context_mib: float = 0
    # A kernel takes this long, plus the time to move its operands and results.
    kernel_seconds: float = 2e-6
    bytes_per_second: float = 3e12
    # How long zeroing 512 MiB takes. Any buffer of 128 MiB or more is zeroed at this rate.
    flush_seconds: float = 170e-6
    # How long after its last work nvidia-smi still shows a card's busy clock and power.
    idle_after_seconds: float = 0.25
    # Whether a busy card is at its power cap, and so advances nvidia-smi's power cap counter.
    power_capped: bool = False


class Machine:
    def __init__(self, folder: Path, build: Build, **settings: Any) -> None:
        self.folder = folder
        # The folder with python, python3 and nvidia-smi. Put it first on PATH.
        self.bin = folder / "bin"
        self.python = self.bin / "python"
        self.bin.mkdir(parents=True, exist_ok=True)
        self.configure(**settings)
        variables = {
            "CUDA_SIMULATOR_OPERATORS": build.operators,
            "LD_PRELOAD": build.runtime / "libcuda.so.1",
            "LD_LIBRARY_PATH": build.runtime,
            "TRITON_LIBCUDA_PATH": build.runtime,
        }
        for name in ("python", "python3"):
            self._write_program(name, build.prefix / "bin/python", variables)
        self._write_program("nvidia-smi", build.runtime / "nvidia-smi", {})

    def configure(self, **settings: Any) -> None:
        """Sets these settings and resets the rest. A process reads them when it starts CUDA."""
        self.settings = Settings(**settings)
        lines = [f"{key} {value}\n" for key, value in dataclasses.asdict(self.settings).items()]
        draft = self.folder / "settings.draft"
        draft.write_text("".join(lines))
        draft.replace(self.folder / "settings")

    def reset(self) -> None:
        """Resets the settings, the cards and the counters. No process may be using CUDA."""
        (self.folder / "state").unlink(missing_ok=True)
        self.configure()

    def query(self, field: str, card: int = 0) -> str:
        """Returns one field of `nvidia-smi --query-gpu`."""
        command = [str(self.bin / "nvidia-smi"), "-i", str(card), f"--query-gpu={field}"]
        return subprocess.check_output(command, text=True).strip()

    def count(self, what: str, card: int = 0) -> int:
        """Returns the card's launches, synchronizations, graph_captures or graph_launches."""
        return int(self.query(f"simulator.{what}", card))

    def _write_program(self, name: str, target: Path, variables: dict[str, Path]) -> None:
        variables = {"CUDA_SIMULATOR": self.folder, **variables}
        exports = [f"export {key}={shlex.quote(str(value))}\n" for key, value in variables.items()]
        program = self.bin / name
        program.write_text(f'#!/bin/sh\n{"".join(exports)}exec {shlex.quote(str(target))} "$@"\n')
        program.chmod(0o755)
