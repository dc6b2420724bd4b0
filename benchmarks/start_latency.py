"""Measures how soon an idle worker forks a job's first subject and asks it to load the model."""

from __future__ import annotations

import statistics
import time

from fleet_rig import start_rig
from service import print_header, print_row

JOBS = 100


def main() -> None:
    from_command, from_arrival = [], []
    with start_rig(lease_seconds=30) as rig:
        rig.start_server()
        rig.start_worker("idle")
        rig.await_workers(1)
        for number in range(JOBS):
            # Let the worker get back to waiting for a lease.
            time.sleep(0.1)
            clock_offset = time.time() - time.monotonic()
            began = time.monotonic()
            batch_id = rig.submit([f"fake/pass-{number}"])
            # Delay the next command, so that it does not compete with the start being timed.
            time.sleep(0.1)
            rig.command("wait", batch_id)
            started = rig.starts()[number]["time"]
            [[arrived]] = rig.query("SELECT submit_time FROM batches WHERE public_id = ?", batch_id)
            from_command.append(1000 * (started - began))
            from_arrival.append(1000 * (started + clock_offset - arrived / 1e6))
    print_header("from", "median", "90th percentile", f"worst of {JOBS}")
    for name, times in [
        ("the batch reaching the coordinator", from_arrival),
        ("launching `tandem submit`", from_command),
    ]:
        figures = statistics.median(times), statistics.quantiles(times, n=10)[-1], max(times)
        print_row(name, *(f"{figure:.1f} ms" for figure in figures))


if __name__ == "__main__":
    main()
