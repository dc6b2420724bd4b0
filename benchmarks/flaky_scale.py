"""Times `tandem flaky` on a database of many results, each with its own job and attempt.

The rows are written with SQL, and their protobuf columns hold only a worker's name. A database
named by --db is kept, and a later run adds to it if it is too small.
"""

from __future__ import annotations

import argparse
import json
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from service import BINARY, print_header, print_row

SERIES = 2000
WORKERS = 50
# In each hundred series, five always fail and one is flaky: it fails at one commit in twenty, and
# then passes when it is rerun.
OUTCOMES = """
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :series),
    cell AS (SELECT i, (:commit - 1) * :series + i AS job, i % 100 < 5 AS broken,
                    i % 100 = 5 AND (:commit + i / 100) % 20 = 0 AS flake FROM n),
    run AS (SELECT *, 1 AS number, broken OR flake AS failed FROM cell
            UNION ALL SELECT *, 2, 0 FROM cell WHERE flake)
"""
FILL = [
    """INSERT INTO commits (id, project, sha, sort_time)
       VALUES (:commit, 'default', format('%040x', :commit), :time)""",
    """INSERT INTO batches (id, public_id, project, name, commit_id, branch, submit_time, spec)
       VALUES (:commit, 'b' || :commit, 'default', '', :commit, 'main', :time, x'')""",
    f"""{OUTCOMES} INSERT INTO jobs (id, batch_id, position, status, attempts, finish_time, spec)
        SELECT job, :commit, i, iif(broken, 'failed', 'ok'), 1 + flake, :time, x'' FROM cell""",
    f"""{OUTCOMES} INSERT INTO attempts (id, job_id, number, token, request_id, outcome, start_time,
                                         worker_id, worker, spec)
        SELECT 2 * job + number, job, number, format('%09d', 2 * job + number), '', 'finished',
               :time, (job / 7 + number) % {WORKERS},
               CAST(char(18, 3) || format('w%02d', (job / 7 + number) % {WORKERS}) AS BLOB), x''
        FROM run ORDER BY job, number""",
    f"""{OUTCOMES} INSERT INTO results (series_id, commit_id, job_id, attempt_id, counted, purpose,
                                        record_time, status, verdict, detail)
        SELECT i, :commit, job, 2 * job + number, number = 1 + flake, 'benchmark', :time,
               iif(failed, 'failed', 'ok'), '', x'' FROM run""",
]
ADD_SERIES = """
    INSERT OR IGNORE INTO series (id, project, model, dtype, mode, batch_size, device_name, threads,
                                  method, baseline, backend, backend_definition, environment,
                                  branch, examined)
    VALUES (?1, 'default', 'm' || ?1, 'float32', 'inference', 1, 'CPU', 1, 'turns', '{}',
            'inductor', '{}', 'default', 'main', 1)
"""


def fill(path: Path, commits: int) -> None:
    """Adds results until the database has `commits` commits, five minutes apart."""
    create = [str(BINARY), "incident", "open", "A benchmark", "--db", str(path)]
    subprocess.run(create, check=True, capture_output=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        database.executemany(ADD_SERIES, [(key,) for key in range(1, SERIES + 1)])
        [done] = database.execute("SELECT count(*) FROM commits").fetchone()
        for commit in range(done + 1, commits + 1):
            moment = int((time.time() - 300 * (commits - commit)) * 1e6)
            for statement in FILL:
                database.execute(statement, {"commit": commit, "time": moment, "series": SERIES})
            if commit % 100 == 0:
                database.commit()
        database.commit()


def measure(path: Path, *flags: str) -> None:
    command = [str(BINARY), "flaky", "--json", "--db", str(path), *flags]
    seconds = []
    for _ in range(10):
        start = time.monotonic()
        ranking = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
        seconds.append(time.monotonic() - start)
    print_row(
        " ".join(flags) or "none",
        ranking["total"],
        sum(row["flaky_commits"] for row in ranking["series"]),
        "yes" if ranking["truncated"] else "no",
        f"{statistics.median(seconds):.2f} s",
        f"{max(seconds):.2f} s",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=10_000_000)
    parser.add_argument("--db", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=BINARY.parent) as folder:
        path = arguments.db or Path(folder) / "db"
        fill(path, arguments.results // SERIES)
        print_header("flags", "series", "flakes", "cut short", "median of 10", "slowest")
        for flags in ([], ["--since=1d"], ["--model=m105"]):
            measure(path, *flags)


if __name__ == "__main__":
    main()
