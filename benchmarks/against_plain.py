"""Checks tandem's speedup of Inductor over eager against long loops in plain Python processes.

Each measurement is appended to --results as it ends, so a second run resumes from there.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import shlex
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from service import (
    Json,
    Service,
    append_json_line,
    default_python,
    print_header,
    print_row,
    read_json_lines,
    start_service,
)

MODELS = [
    "timm/resnet18",
    "timm/mobilenetv2_100",
    "timm/test_convnext",
    "timm/test_vit",
    "huggingface/bert-tiny",
    "huggingface/gpt2-tiny",
    "timm/test_resnet:training",
    "huggingface/bert-tiny:training",
]
# The environment variables that `tuning: true` sets.
TUNING = {
    "OMP_PROC_BIND": "close",
    "OMP_PLACES": "threads",
    "MALLOC_TRIM_THRESHOLD_": "17179869184",
    "MALLOC_MMAP_THRESHOLD_": "1073741824",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
LOOP_SECONDS = 0.5
# Student's t for a 95% interval, for 1, 2, 3, ... degrees of freedom.
STUDENT = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14]


@dataclass(frozen=True)
class Case:
    model: str
    mode: str
    threads: int
    tuning: bool

    def __str__(self) -> str:
        return f"{self.model}, {self.mode}, {self.threads}{', tuned' * self.tuning}"


def plain_pairs(case: Case, count: int, cache: str) -> list[list[float]]:
    """Returns [eager, Inductor] call times for `count` process pairs, timed one at a time."""
    python = default_python()
    environment = {
        **os.environ,
        **(TUNING if case.tuning else {}),
        "PATH": f"{python.parent}:{os.environ['PATH']}",
        "TORCHINDUCTOR_CACHE_DIR": cache,
    }
    script = Path(__file__).with_name("plain_process.py")

    def read(process: subprocess.Popen[str]) -> str:
        assert process.stdout is not None
        if not (line := process.stdout.readline()):
            raise SystemExit(f"a plain process of {case} failed")
        # Stop the process, or its idle threads would spin on the cores that the next one needs.
        process.send_signal(signal.SIGSTOP)
        return line

    def loop(process: subprocess.Popen[str]) -> float:
        process.send_signal(signal.SIGCONT)
        print(LOOP_SECONDS, file=process.stdin, flush=True)
        return float(read(process))

    with ExitStack() as stack:
        processes = []
        for backend in ["eager", "inductor"] * count:
            command = [str(python), str(script), case.model, case.mode, backend, str(case.threads)]
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process in processes:
            read(process)
        pairs = []
        for eager, inductor in zip(processes[::2], processes[1::2]):
            first, second, third, fourth = map(loop, (eager, inductor, inductor, eager))
            pairs.append([(first + fourth) / 2, (second + third) / 2])
        return pairs


def tandem_job(service: Service, case: Case, options: argparse.Namespace) -> Json:
    batch = {"models": case.model, "modes": case.mode, "threads": case.threads}
    start = time.monotonic()
    [job] = service.run({**batch, "tuning": case.tuning, **options.keys}, check=False)
    return {"seconds": time.monotonic() - start, **job}


def peer_speedup(command: str, case: Case, cache: str) -> float:
    arguments = [*shlex.split(command), case.model, case.mode, str(case.threads)]
    environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": cache}
    return float(subprocess.check_output(arguments, text=True, env=environment).split()[-1])


class Results:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows = read_json_lines(path)

    def of(self, case: Case, kind: str) -> list[Json]:
        return [row for row in self._rows if (row["case"], row["kind"]) == (str(case), kind)]

    def add(self, case: Case, kind: str, found: Json) -> None:
        self._rows.append({"case": str(case), "kind": kind, **found})
        append_json_line(self._path, self._rows[-1])


def measure(service: Service, case: Case, results: Results, options: argparse.Namespace) -> None:
    """Alternates plain pairs and tandem jobs, because the host's speed drifts over minutes."""
    with tempfile.TemporaryDirectory() as cache:
        # The first pair compiles, and the others load its code.
        at_once = 1
        while True:
            pairs = len(results.of(case, "plain")) / options.pairs
            jobs = len(results.of(case, "tandem")) / options.jobs if options.jobs else 1
            if min(pairs, jobs) >= 1:
                break
            if pairs <= jobs:
                for eager, inductor in plain_pairs(case, at_once, cache):
                    results.add(case, "plain", {"eager": eager, "inductor": inductor})
                at_once = max(min(options.pairs - len(results.of(case, "plain")), 3), 1)
            else:
                results.add(case, "tandem", tandem_job(service, case, options))
        if options.peer and not results.of(case, "peer"):
            results.add(case, "peer", {"speedup": peer_speedup(options.peer, case, cache)})


def half_width(scatter: float, pairs: int) -> float:
    return STUDENT[min(pairs - 1, len(STUDENT)) - 1] * scatter / math.sqrt(pairs)


def root_mean_square(errors: Sequence[float]) -> str:
    return f"{math.sqrt(statistics.fmean(e * e for e in errors)):.1%}" if errors else "not run"


def report(cases: Sequence[Case], results: Results) -> None:
    print_header("model, mode, threads", "plain processes", "tandem", "the peer")
    errors, peer_errors, truth_errors, widths = [], [], [], []
    holding = overlapping = wrong_signs = 0
    for case in cases:
        plain = results.of(case, "plain")
        jobs = [job for job in results.of(case, "tandem") if not job.get("error")]
        if len(plain) < 2:
            continue
        eager, inductor = (
            statistics.fmean(p[side] for p in plain) for side in ("eager", "inductor")
        )
        truth = eager / inductor
        scatter = statistics.stdev(p["eager"] / eager - p["inductor"] / inductor for p in plain)
        factor = math.exp(half_width(scatter, len(plain)))
        low, high = truth / factor, truth * factor
        for job in jobs:
            speedup = job["speedup"]
            errors.append(speedup["value"] / truth - 1)
            truth_errors.append(scatter / math.sqrt(len(plain)))
            holding += speedup["low"] <= truth <= speedup["high"]
            overlapping += speedup["low"] <= high and low <= speedup["high"]
            wrong_signs += speedup["low"] > 1 > high or speedup["high"] < 1 < low
            own_width = math.log(speedup["high"] / speedup["value"])
            widths.append(own_width / half_width(scatter, job["timing"]["pairs"]))
        peers = [row["speedup"] for row in results.of(case, "peer")]
        peer_errors += [peer / truth - 1 for peer in peers]
        print_row(
            case,
            f"{truth:.2f} [{low:.2f}, {high:.2f}]",
            "; ".join("{value:.2f} [{low:.2f}, {high:.2f}]".format(**j["speedup"]) for j in jobs),
            "; ".join(f"{peer:.2f}" for peer in peers),
        )
    if not errors:
        return
    print(f"\nOf {len(errors)} intervals, {holding} hold the plain processes' mean,")
    print(f"{overlapping} overlap its interval, and {wrong_signs} have a clearly wrong sign.")
    print(
        f"Their median width is {statistics.median(widths):.2f} times that of as many plain pairs."
    )
    print(
        f"RMS error: tandem {root_mean_square(errors)}, the peer {root_mean_square(peer_errors)}."
    )
    print(f"Both include the plain processes' own error of {root_mean_square(truth_errors)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--models", nargs="+", default=MODELS, help="MODEL or MODEL:training")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--pairs", type=int, default=10, help="plain process pairs for each case")
    parser.add_argument("--jobs", type=int, default=3, help="tandem jobs for each case")
    parser.add_argument("--tuning", action="store_true", help="tune both jobs and plain processes")
    parser.add_argument("--keys", type=json.loads, default={}, help="more batch keys, as JSON")
    parser.add_argument("--peer", help="another tool's command: MODEL MODE THREADS to a speedup")
    parser.add_argument("--report-only", action="store_true")
    options = parser.parse_args()

    cases = [
        Case(model, mode or "inference", threads, options.tuning)
        for (model, _, mode), threads in product(
            (name.partition(":") for name in options.models), options.threads
        )
    ]
    results = Results(options.results)
    if not options.report_only:
        with start_service() as service:
            for case in cases:
                measure(service, case, results, options)
    report(cases, results)
    failures = [
        f"A job of {case} failed: {job['error']['message']}"
        for case in cases
        for job in results.of(case, "tandem")
        if job.get("error")
    ]
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
