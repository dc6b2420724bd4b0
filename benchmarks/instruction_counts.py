"""Measures how closely instruction counts repeat from one job to the next."""

from __future__ import annotations

import argparse

from service import ROOT, print_header, print_row, start_service

JOBS = {
    "DTensor detach": (f"file:{ROOT}/examples/models/dtensor_detach.py:build", "eager"),
    "a gated MLP": (f"file:{ROOT}/examples/models/gated_mlp.py:build", "aot_eager"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    print_header("model", "backend", "count", "method", "first", "steady", "range of steady")
    with start_service() as service:
        for title, (model, backend) in JOBS.items():
            batch = {"models": model, "backends": backend, "measures": "instructions"}
            jobs = service.run(batch | {"repeats": arguments.repeats, "batch_size": 1})
            first = jobs[0]["instructions"]
            for name in filter(first.get, ("call", "compile")):
                counts = [job["instructions"][name]["steady"] for job in jobs]
                figures = (f"{first[name][part]:,}" for part in ("first", "steady"))
                spread = f"{max(counts) / min(counts) - 1:.4%}"
                print_row(title, backend, name, first["method"], *figures, spread)


if __name__ == "__main__":
    main()
