"""Measures how well `tandem changes` finds steps, in seeded series and, beside Otava, real ones."""

from __future__ import annotations

import argparse
import csv
import json
import math
import random
import subprocess
import tempfile
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path

from service import BINARY, build_tandem, print_header, print_row

POINTS = 200
LEVEL = 100
MARGIN = 2

Series = dict[str, list[float]]
# For each series, the commit index of each alert and whether the alert is a step.
Alerts = dict[str, list[tuple[int, bool]]]
Noise = Callable[[random.Random], list[float]]

OTAVA = """
import json, sys
from otava.series import Metric, Series
def steps(values):
    series = Series("s", None, list(range(len(values))), {"v": Metric()}, {"v": values}, {})
    return [(int(point.index), True) for point in series.analyze().change_points["v"]]
json.dump({name: steps(values) for name, values in json.load(sys.stdin).items()}, sys.stdout)
"""


def independent(draw: Callable[[random.Random], float]) -> Noise:
    return lambda source: [draw(source) for _ in range(POINTS)]


def spiky(share: float, low: float, high: float) -> Noise:
    return independent(lambda r: r.gauss(0, 1) + (r.random() < share) * r.uniform(low, high))


def correlated(source: random.Random) -> list[float]:
    values = [source.gauss(0, 1)]
    while len(values) < POINTS:
        values.append(0.5 * values[-1] + source.gauss(0, math.sqrt(0.75)))
    return values


# Each noise has a standard deviation of 1, apart from its spikes, modes or rounding.
NOISES: dict[str, Noise] = {
    "normal": spiky(0, 0, 0),
    "2% spikes of 5 to 20": spiky(0.02, 5, 20),
    "5% spikes of 5 to 20": spiky(0.05, 5, 20),
    "10% spikes of 5 to 10": spiky(0.1, 5, 10),
    "skewed (exponential)": independent(lambda r: r.expovariate(1)),
    "rounded to 2": independent(lambda r: 2 * round(r.gauss(0, 1) / 2)),
    "neighbours correlated by 0.5": correlated,
    "two modes, 20 apart": spiky(0.4, 20, 20),
    "two modes, 6 apart": spiky(0.4, 6, 6),
}


def tandem_alerts(series: Series) -> Alerts:
    start = datetime(2020, 1, 1, tzinfo=timezone.utc)
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "series.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["commit", "commit_time", "model", "metric", "value"])
            for name, values in series.items():
                for index, value in enumerate(values):
                    time = (start + timedelta(hours=index)).isoformat()
                    table.writerow([f"c{index:06}", time, name, "latency_ms", value])
        database = ["--db", f"{folder}/db", "--json"]
        subprocess.check_output([BINARY, "import", file.name, *database])
        answer = subprocess.check_output([BINARY, "changes", *database])
    alerts: Alerts = {name: [] for name in series}
    for change in json.loads(answer)["changes"]:
        alerts[change["model"]].append((int(change["commit"][1:]), change["kind"] == "step"))
    return alerts


def otava_alerts(python: str, series: Series) -> Alerts:
    output = subprocess.check_output([python, "-c", OTAVA], input=json.dumps(series), text=True)
    return dict(json.loads(output))


def is_found(label: int, alerts: list[tuple[int, bool]], margin: int = MARGIN) -> bool:
    return any(is_step and abs(index - label) <= margin for index, is_step in alerts)


def show_seeded(seed: int, count: int) -> None:
    print_header("noise", "steps of 3 found within 2 commits", "step-free series with an alert")
    for name, noise in NOISES.items():
        source = random.Random(f"{seed} {name}")
        series: Series = {}
        places = [source.randint(20, POINTS - 20) for _ in range(count)]
        for number, place in enumerate(places):
            step = source.choice([-3, 3])
            series[f"step{number}"] = [
                LEVEL + value + step * (index >= place) for index, value in enumerate(noise(source))
            ]
            series[f"flat{number}"] = [LEVEL + value for value in noise(source)]
        alerts = tandem_alerts(series)
        found = sum(is_found(place, alerts[f"step{n}"]) for n, place in enumerate(places))
        false = sum(bool(alerts[f"flat{n}"]) for n in range(count))
        print_row(name, f"{found / count:.1%}", f"{false / count:.1%}")


def show_real(folder: Path, otava_python: str | None) -> None:
    labels = json.loads((folder / "labels.json").read_text())
    series = {
        name: [float(row["value"]) for row in csv.DictReader((folder / name).read_text().split())]
        for name in labels
    }
    detectors = {"tandem": tandem_alerts(series)}
    if otava_python:
        detectors["Otava"] = otava_alerts(otava_python, series)
    print_header("detector", "labels found within 2 commits", "within 5", "alerts in all")
    for detector, alerts in detectors.items():
        found = [
            sum(is_found(label, alerts[name], margin) for name in labels for label in labels[name])
            for margin in (MARGIN, 5)
        ]
        total = sum(map(len, labels.values()))
        print_row(detector, *(f"{n} of {total}" for n in found), sum(map(len, alerts.values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--count", type=int, default=1000, help="series for each figure")
    parser.add_argument("--real", type=Path, help="a folder of labels.json and the tables it names")
    parser.add_argument("--otava-python", help="an interpreter that has apache-otava installed")
    options = parser.parse_args()

    build_tandem()
    show_seeded(options.seed, options.count)
    if options.real:
        print()
        show_real(options.real, options.otava_python)


if __name__ == "__main__":
    main()
