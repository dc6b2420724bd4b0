#!/usr/bin/env python3
"""Counts how often the check catches a wrong quantization scale and a wrong beta of AdamW.

Each trial has other weights and inputs, and also runs the backend without the fault. The rows for
quantization need a Python with torchao. A run that was interrupted goes on from its log.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from service import (
    Json,
    Service,
    append_json_line,
    print_header,
    print_row,
    read_json_lines,
    start_service,
)

PLANTED = Path(__file__).with_name("workload_faults_planted.py")
# The fault, and the batch keys under which it is planted.
CASES: dict[str, tuple[str, Json]] = {
    "int8_weights": ("wrong_scale", {"quantize": "int8_weights"}),
    "int8_dynamic": ("wrong_scale", {"quantize": "int8_dynamic"}),
    "adamw": ("wrong_beta", {"modes": "training", "optimizer": "adamw"}),
}
FIRST_BATCH_SIZE = 32


def run_trial(service: Service, case: str, trial: int, backend: str, dtype: str) -> list[str]:
    """Returns the verdicts without and with the fault."""
    fault, keys = CASES[case]
    faulty = {"backend": f"file:{PLANTED}:{fault}", "options": {"backend": backend}}
    batch = {
        "models": [f"file:{PLANTED}:mlp"],
        "backends": [backend, faulty],
        "batch_size": FIRST_BATCH_SIZE + trial,
        "dtypes": dtype,
        "measures": "accuracy",
    }
    jobs = service.run(batch | keys, check=False)
    for job in jobs:
        if job["accuracy"]["verdict"] == "skipped":
            raise SystemExit(f"{case} did not run: {job['error']['message']}")
    return [job["accuracy"]["verdict"] for job in jobs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="a file that keeps each trial's verdicts")
    parser.add_argument("--python", help="the Python that runs the jobs")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--backend", default="inductor")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    flags = parser.parse_args()
    if flags.python:
        os.environ["TANDEM_DEFAULT_PYTHON"] = flags.python
    verdicts = {tuple(line["key"]): line["verdicts"] for line in read_json_lines(flags.log)}
    print_header("case", "dtype", "faults caught", "right programs failed")
    with start_service(flags.device) as service:
        for case in flags.cases:
            keys = [(case, trial, flags.backend, flags.dtype) for trial in range(flags.trials)]
            for key in keys:
                if key not in verdicts:
                    verdicts[key] = run_trial(service, *key)
                    append_json_line(flags.log, {"key": key, "verdicts": verdicts[key]})
            right, faulty = (sum(verdicts[key][i] == "fail" for key in keys) for i in (0, 1))
            print_row(case, flags.dtype, f"{faulty} of {len(keys)}", f"{right} of {len(keys)}")


if __name__ == "__main__":
    main()
