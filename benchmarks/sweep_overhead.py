"""Measures the share of a sweep of 100 operator shapes that is not warm-up or timing."""

from __future__ import annotations

import argparse
from itertools import product

from service import print_header, print_row, start_service

SIDES = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512)
SWEEPS = {
    "op/add": [f"{m}x{n}" for m, n in product(SIDES, SIDES)],
    "op/matmul": [f"{m}x256x{n}" for m, n in product(SIDES, SIDES)],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--backend", action="append", help="default: eager and libtorch_eager")
    parser.add_argument("--model", choices=list(SWEEPS), default="op/add")
    arguments = parser.parse_args()

    model = arguments.model
    print_header("operator", "backend", "shapes", "whole job", "warm-up and timing", "the rest")
    with start_service(arguments.device) as service:
        for backend in arguments.backend or ["eager", "libtorch_eager"]:
            batch = {"models": model, "backends": backend, "shapes": SWEEPS[model], "threads": 1}
            [job] = service.run(batch)
            total, timing = job["seconds_spent"]["total"], job["seconds_spent"]["timing"]
            rest = f"{1 - timing / total:.1%}"
            print_row(model, backend, len(job["cases"]), f"{total:.1f} s", f"{timing:.1f} s", rest)


if __name__ == "__main__":
    main()
