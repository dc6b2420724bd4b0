"""Measures whether checking timed calls changes their latency. Run it in a Python with PyTorch.

One process alternates three kinds of sample: checked (new inputs and sampled outputs), unchecked,
and a bare loop. The table shows the median ratio of neighbouring samples.
"""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
from service import ROOT, print_header, print_row

sys.path.insert(0, str(ROOT / "runner/python"))

from tandem_runner import preparation, steps
from tandem_runner.loading.workload import Workload

CASES = [
    ("op/matmul", "128x128x128"),
    ("op/matmul", "256x256x256"),
    ("op/add", "512x512"),
    ("op/add", "2048x1024"),
    ("kernel/softmax", "128x1024"),
    ("kernel/layernorm", "512x1024"),
    ("timm/test_resnet", ""),
    ("huggingface/bert-tiny", ""),
]
ROUNDS = 60
SAMPLE_SECONDS = 0.02


def compare(model: str, shape: str, folder: Path) -> None:
    workload = Workload({"model": model, "shape": shape, "fixture_file": str(folder / "fixture")})
    program = preparation.make_program(workload, steps.make(workload), {})
    program.apply({})
    program.first_calls_unchecked()
    calls: int = max(round(SAMPLE_SECONDS / min(program.time({"calls": 5})["durations"])), 3)
    lead_in = calls // 5 + 1

    def timed(draw: dict[str, object]) -> float:
        reply = program.time({"calls": lead_in + calls, "draw": draw})
        return statistics.fmean(reply["durations"][lead_in:])

    def bare() -> float:
        with program.step.running():
            for call in range(lead_in + calls):
                if call == lead_in:
                    start = time.perf_counter()
                program.step.call()
        return (time.perf_counter() - start) / calls

    rounds = []
    for number in range(ROUNDS):
        checked = timed({"seed": 1, "index": number * calls, "new_inputs": True})
        unchecked = timed({})
        program.rewind()
        rounds.append((checked, unchecked, bare()))
    print_row(
        f"{model} {shape}",
        f"{1e6 * statistics.median(row[2] for row in rounds):.0f} µs",
        *(f"{statistics.median(row[0] / row[i] for row in rounds) - 1:+.1%}" for i in (1, 2)),
    )


def main() -> None:
    torch.set_num_threads(1)
    print_header("model", "bare call", "checked against unchecked", "checked against bare")
    for model, shape in CASES:
        with tempfile.TemporaryDirectory() as folder:
            compare(model, shape, Path(folder))


if __name__ == "__main__":
    main()
