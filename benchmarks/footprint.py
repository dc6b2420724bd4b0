"""Measures the time of the quickstart and of a first build, and the daemons' peak memory."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from service import ROOT, print_header, print_row, start_service


def peak_megabytes(pid: int) -> str:
    [kibibytes] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return f"{int(kibibytes) * 1024 / 1e6:.0f} MB"


def first_build_seconds() -> float:
    """Times a build of the last commit with empty caches, including installing the environment."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", ROOT, f"{folder}/clone"], check=True)
        start = time.monotonic()
        environment = {**os.environ, "TANDEM_CACHE_DIR": f"{folder}/cache"}
        subprocess.run([f"{folder}/clone/scripts/setup", "tandem"], env=environment, check=True)
        return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-build", action="store_true", help="also time a build from scratch")
    options = parser.parse_args()

    print_header("measure", "figure")
    start = time.monotonic()
    with start_service() as service:
        service.command("run", str(ROOT / "examples/quickstart.yaml"))
        print_row("quickstart, with empty caches", f"{time.monotonic() - start:.0f} s")
        print_row("coordinator, peak resident", peak_megabytes(service.server_pid))
        print_row("worker, peak resident", peak_megabytes(service.worker_pid))
    if options.first_build:
        print_row("set-up and first build", f"{first_build_seconds():.0f} s")


if __name__ == "__main__":
    main()
