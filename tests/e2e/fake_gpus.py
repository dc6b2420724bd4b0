"""A fake nvidia-smi, which prints made-up values in the real tool's format.

Usage: fake_gpus.py FOLDER ARGUMENT...
"""

import json
import os
import shlex
import sys
from pathlib import Path

HEALTHY = {
    "name": "NVIDIA H100 80GB HBM3",
    "memory.total": "81559",
    "compute_cap": "9.0",
    "driver_version": "590.48.01",
    "mig.mode.current": "Disabled",
    "clocks.current.sm": "1980",
    "temperature.gpu": "59",
    "power.draw": "631.95",
    "compute_mode": "Default",
    "ecc.errors.uncorrected.volatile.total": "0",
    "clocks_event_reasons.active": "0x0000000000000000",
    "gpu_recovery_action": "None",
}


class FakeGpus:
    """Gives a Site `count` fake GPUs, with the ids "GPU-0", "GPU-1" and so on."""

    def __init__(self, site, count):
        self.folder = site.folder / "gpus"
        self.folder.mkdir()
        for index in range(count):
            self.set(index)
        tool = self.folder / "nvidia-smi"
        command = shlex.join([sys.executable, "-IS", __file__, str(self.folder)])
        tool.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        tool.chmod(0o755)
        site.environment["PATH"] = f"{self.folder}:{os.environ['PATH']}"
        del site.environment["CUDA_VISIBLE_DEVICES"]

    def set(self, index, changes=()):
        """Resets a GPU to HEALTHY, then applies `changes`, which maps fields to values.

        Two extra keys: `processes` lists process ids, and `locked_out` makes clock changes fail.
        """
        identity = {"uuid": f"GPU-{index}", "pci.bus_id": f"0000FFFF:{index:02X}:00.0"}
        draft = self.folder / "draft"
        draft.write_text(json.dumps(HEALTHY | identity | {"index": str(index)} | dict(changes)))
        draft.replace(self.folder / f"GPU-{index}")

    def clock_commands(self):
        log = self.folder / "clocks"
        return log.read_text().splitlines() if log.exists() else []


def main(folder, *arguments):
    chosen = arguments[1] if arguments[0] == "-i" else "GPU-*"
    request, _, fields = arguments[2 if arguments[0] == "-i" else 0].partition("=")
    for path in sorted(Path(folder).glob(chosen)):
        gpu = json.loads(path.read_text())
        if request == "--query-gpu":
            print(", ".join(gpu.get(field, "[N/A]") for field in fields.split(",")))
        elif request == "--query-compute-apps":
            print(*gpu.get("processes", ()), sep="\n")
        elif gpu.get("locked_out"):
            sys.exit("The current user does not have permission to change clocks")
        else:
            with Path(folder, "clocks").open("a") as log:
                print(*arguments[1:], file=log)


if __name__ == "__main__":
    main(*sys.argv[1:])
