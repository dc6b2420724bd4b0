"""Tests that this version opens each recorded release's database and accepts its commands."""

import gzip
import hashlib
import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from command_line import accepted_by_each_command
from fake_fleet import FakeFleet
from harness import ROOT, Site

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
MIGRATIONS = sorted(ROOT.glob("migrations/*.sql"))
# The tables and views whose rows must survive. A migration that moves rows must update this test.
KEPT = r"""SELECT name FROM sqlite_schema
           WHERE (type = 'table' AND name NOT LIKE 'sqlite%') OR name LIKE 'v\_%' ESCAPE '\'"""

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@pytest.fixture
def site(tmp_path, release):
    """A site with the release's database. Only `--db` opens it, so no webhook is ever called."""
    with closing(Site(tmp_path, tmp_path / "cache")) as site:
        site.database.write_bytes(gzip.decompress((release / "history.db.gz").read_bytes()))
        yield site


def columns_of(path):
    with closing(sqlite3.connect(path)) as database:
        return {
            name: ", ".join(f'"{row[1]}"' for row in database.execute(f"PRAGMA table_info({name})"))
            for (name,) in database.execute(KEPT).fetchall()
        }


def rows_of(path, columns):
    with closing(sqlite3.connect(path)) as database:
        # Otherwise SQLite would read the quoted name of a missing column as a string.
        database.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, False)
        return {
            table: Counter(database.execute(f"SELECT {names} FROM {table}"))
            for table, names in columns.items()
        }


def assert_opens_whole(site):
    columns = columns_of(site.database)
    before = rows_of(site.database, columns)
    site.client("history", "--limit=1")
    assert rows_of(site.database, columns) == before
    with closing(sqlite3.connect(site.database)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
    assert site.json("db", "check")["problems"] == []


def within(recorded, answer):
    """Returns `answer` without the fields that `recorded` does not have."""
    if isinstance(recorded, dict) and isinstance(answer, dict):
        return {key: within(recorded[key], answer[key]) for key in recorded if key in answer}
    if isinstance(recorded, list) and isinstance(answer, list) and len(recorded) == len(answer):
        return list(map(within, recorded, answer))
    return pytest.approx(answer) if isinstance(answer, float) else answer


def answers_of(release):
    return json.loads(gzip.decompress((release / "answers.json.gz").read_bytes()))


@each_release
def test_the_database_has_rows_in_every_table_and_keeps_them(site):
    rows = rows_of(site.database, columns_of(site.database))
    assert [table for table in rows if not rows[table]] == []
    assert_opens_whole(site)


@each_release
def test_queries_answer_as_they_did(site, release):
    for recorded in answers_of(release):
        answer = site.json(*recorded["query"])
        assert within(recorded["answer"], answer) == recorded["answer"], recorded["query"]


@each_release
def test_a_job_that_was_queued_runs(site):
    with closing(sqlite3.connect(site.database)) as database:
        [[batch_id]] = database.execute(
            "SELECT public_id FROM batches WHERE idempotency_key = 'queued'"
        )
    [job] = site.json("wait", batch_id, *FakeFleet(site).embedded)["jobs"]
    assert (job["status"], job["attempts"]) == ("ok", 1)


@each_release
def test_released_migrations_are_unchanged(release):
    recorded = (release / "migrations.sha256").read_text().splitlines()
    now = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}" for path in MIGRATIONS]
    assert now[: len(recorded)] == recorded


@each_release
def test_released_commands_and_flags_are_accepted(release):
    accepted = accepted_by_each_command()
    lost = []
    for line in (release / "commands.txt").read_text().splitlines():
        command, _, flags = line.partition(":")
        lost += [
            f"{command} {one}" for one in flags.split() if one not in accepted.get(command, [])
        ]
    assert lost == []
