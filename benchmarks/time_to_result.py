"""How long from `tandem run` to a checked speedup at ±4%, on a worker that is already up?"""

from __future__ import annotations

import argparse
import statistics
import time
from itertools import product

from service import MODELS, Json, Service, print_header, print_row, start_service


def time_job(service: Service, batch: Json) -> tuple[float, float]:
    """Returns its seconds in all, and those that went to no subject's work."""
    start = time.monotonic()
    [job] = service.run(batch)
    seconds = time.monotonic() - start
    spent = job["seconds_spent"]
    return seconds, seconds - spent["building"] - spent["compiling"] - spent["running"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--eager-jobs", type=int, default=3)
    parser.add_argument("--inductor-jobs", type=int, default=1)
    options = parser.parse_args()

    with start_service(options.device) as service:
        common = {"batch_size": 1, "precision": 0.04}
        # A warm worker has imported the libraries and probed its toolchain, and keeps no kernels.
        first, _ = time_job(service, {**common, "models": "timm/test_vit", "backends": "inductor"})
        service.run({**common, "models": options.models, "backends": "eager"})
        print(f"The worker's first job, which warms it, took {first:.1f} s.\n")
        print_header("model", "threads", "backend", "median time", "overhead")
        repeats = {"eager": options.eager_jobs, "inductor": options.inductor_jobs}
        for model, threads, backend in product(options.models, options.threads, repeats):
            batch = {**common, "models": model, "backends": backend, "threads": threads}
            times = [time_job(service, batch) for _ in range(repeats[backend])]
            seconds, overhead = map(statistics.median, zip(*times))
            print_row(model, threads, backend, f"{seconds:.1f} s", f"{overhead:.2f} s")


if __name__ == "__main__":
    main()
