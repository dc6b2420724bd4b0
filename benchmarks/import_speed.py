"""Measures the speed of `tandem import`, and whether its memory grows with the file."""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path

from service import BINARY, build_tandem, print_header, print_row

MODELS = 1000


def series_table(rows: int) -> Iterator[str]:
    yield "commit,commit_time,model,metric,value\n"
    start = datetime(2020, 1, 1, tzinfo=timezone.utc)
    for row in range(rows):
        commit, model = divmod(row, MODELS)
        when = (start + timedelta(hours=commit)).isoformat()
        yield f"{commit:040x},{when},model_{model},latency_ms,{random.gauss(50, 1):.6f}\n"


def performance_table(rows: int) -> Iterator[str]:
    yield (
        "dev,name,batch_size,speedup,abs_latency,compilation_latency,compression_ratio,"
        "eager_peak_mem,dynamo_peak_mem,calls_captured,unique_graphs,fallbacks_to_eager,"
        "graph_breaks,unique_graph_breaks,autograd_captures,autograd_compiles,cudagraph_skips\n"
    )
    for row in range(rows):
        figures = ",".join(f"{random.uniform(1, 2):.6f}" for _ in range(6))
        yield f"cuda,model_{row % MODELS},128,{figures},677,2,0,9,7,0,0,0\n"


def dashboard_lines(rows: int) -> Iterator[str]:
    for row in range(rows):
        commit, model = divmod(row, MODELS)
        record = {
            "head_sha": f"{commit:040x}",
            "timestamp": 1_600_000_000 + 3600 * commit,
            "benchmark": {"name": "pr_time_benchmarks", "extra_info": {"device": "cpu"}},
            "model": {"name": f"model_{model}", "type": "add_loop", "backend": "eager"},
            "metric": {
                "name": "compile_time_instruction_count",
                "benchmark_values": [round(random.gauss(3e9, 1e7))],
            },
        }
        yield json.dumps(record) + "\n"


FILES: dict[str, Callable[[int], Iterator[str]]] = {
    "series": series_table,
    "pytorch-csv": performance_table,
    "hud-v3": dashboard_lines,
}


def measure(format_name: str, rows: int) -> None:
    """Prints one row. The figures cover the client and the coordinator, which share a process."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results")
        with path.open("w") as file:
            file.writelines(FILES[format_name](rows))
        command = [str(BINARY), "import", str(path), "--commit=abc", f"--db={folder}/db", "--json"]
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        if status != 0 or json.loads(process.communicate()[0])["imported"] != rows:
            raise SystemExit(f"the import of {format_name} failed")
        print_row(
            format_name,
            f"{rows:,}",
            f"{path.stat().st_size / 1e6:.0f} MB",
            f"{rows / seconds:,.0f}",
            f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[200_000, 1_000_000])
    parser.add_argument("--format", choices=FILES, nargs="+", default=list(FILES))
    options = parser.parse_args()

    build_tandem()
    random.seed(1)
    print_header("format", "rows", "file", "rows a second", "peak memory")
    for format_name in options.format:
        for rows in options.rows:
            measure(format_name, rows)


if __name__ == "__main__":
    main()
