"""Measures the error of a speedup known to be 1, and how often a planted 3% slowdown is found."""

from __future__ import annotations

import argparse
import statistics
from itertools import product
from pathlib import Path

from service import Json, Service, print_header, print_row, start_service

MODELS = ["timm/mobilenetv2_100", "huggingface/bert-tiny"]
PLANTED = f"file:{Path(__file__).resolve().with_name('planted.py')}:slowed"


def overhead_seconds(spent: Json) -> float:
    return float(spent["total"] - spent["building"] - spent["compiling"] - spent["running"])


def same_program(service: Service, batch: Json, options: argparse.Namespace) -> list[str]:
    flags = ["--separate-servers"] if options.separate_servers else []
    batch = {**batch, "repeats": options.jobs, "precision": options.precision}
    answer = service.command("calibrate", "-", *flags, batch=batch)
    [floor] = answer["calibrations"]
    overheads = [overhead_seconds(job["seconds_spent"]) for job in answer["jobs"]]
    return [
        f"{floor['rms_error']:.2%}",
        f"{floor['intervals_holding_one']} of {floor['jobs']}",
        f"±{floor['mean_half_width']:.2%}",
        f"{floor['mean_seconds']:.1f} s",
        f"{statistics.median(overheads):.2f} s",
    ]


def planted_slowdown(service: Service, batch: Json, options: argparse.Namespace) -> list[str]:
    if options.planted_jobs == 0:
        return ["", ""]
    jobs = service.run(
        {
            **batch,
            "backends": [{"name": "planted", "backend": PLANTED, "options": {"slowdown": 0.03}}],
            "baseline": {"backend": PLANTED},
            "repeats": options.planted_jobs,
            "precision": options.planted_precision,
        }
    )
    slower = sum(job["speedup"]["high"] < 1 for job in jobs)
    found = statistics.mean(1 / job["speedup"]["value"] - 1 for job in jobs)
    return [f"{slower} of {len(jobs)}", f"{found:.2%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--jobs", type=int, default=40)
    parser.add_argument("--precision", type=float, default=0.011)
    parser.add_argument("--planted-jobs", type=int, default=20)
    parser.add_argument("--planted-precision", type=float, default=0.02)
    parser.add_argument("--separate-servers", action="store_true")
    parser.add_argument("--no-slicing", dest="slicing", action="store_false")
    options = parser.parse_args()

    with start_service(options.device) as service:
        same = ["RMS error", "holding 1", "half-width", "time a job", "overhead"]
        print_header("model", "threads", *same, "called slower", "slowdown found")
        for model, threads in product(options.models, options.threads):
            batch = {
                "models": model,
                "batch_size": 1,
                "threads": threads,
                "slicing": options.slicing,
            }
            print_row(
                model,
                threads,
                *same_program(service, batch, options),
                *planted_slowdown(service, batch, options),
            )


if __name__ == "__main__":
    main()
