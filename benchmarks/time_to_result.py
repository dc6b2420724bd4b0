"""Times `tandem run` for one job, with default settings and empty compiler caches."""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
import time

from service import BINARY, default_python, print_header, print_row, start_service


def seconds_of(*arguments: str, cache: str = "") -> str:
    environment = {"TANDEM_DEFAULT_PYTHON": str(default_python()), **os.environ}
    if cache:
        environment["XDG_CACHE_HOME"] = cache
    start = time.monotonic()
    subprocess.run([BINARY, "run", *arguments], env=environment, check=True, capture_output=True)
    return f"{time.monotonic() - start:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="timm/mobilenetv2_100")
    parser.add_argument("--threads", default="1")
    options = parser.parse_args()

    job = ["--model", options.model, "--threads", options.threads, "--device", "cpu", "--backend"]
    print_header("backend", "first use", "no server", "a worker that is up")
    for backend in ("eager", "inductor"):
        # The first use also probes the toolchain and precompiles Inductor's headers.
        with tempfile.TemporaryDirectory() as folder:
            times = [
                seconds_of(*job, backend, "--db", f"{folder}/db", cache=folder) for _ in (1, 2)
            ]
        with start_service() as service:
            warm_up = "--model=timm/test_vit", f"--backend={backend}", "--measures=accuracy"
            seconds_of(*warm_up, "--server", service.address)
            times.append(seconds_of(*job, backend, "--server", service.address))
        print_row(backend, *times)


if __name__ == "__main__":
    main()
