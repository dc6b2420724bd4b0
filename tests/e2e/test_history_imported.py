"""Tests of commits, trends and invalidation for imported results."""

import sqlite3
from contextlib import closing

import pytest

WHOLE = "2dfdad5d6f" * 4
DAYS = range(1, 25)


@pytest.mark.parametrize("spellings", [(WHOLE[:7], WHOLE), (WHOLE, WHOLE[:7])])
def test_a_short_and_a_full_id_name_the_same_commit(site, spellings):
    for model, commit in enumerate(spellings):
        path = site.folder / f"{model}.csv"
        row = f"{commit},2026-01-01T00:00:00Z,m{model},latency_ms,1"
        path.write_text(f"commit,commit_time,model,metric,value\n{row}\n")
        site.client("import", path)
    assert [row["commit"] for row in site.json("history")["results"]] == [WHOLE, WHOLE]


def import_days(site, columns, row_of_day):
    path = site.folder / "rows.csv"
    for day in DAYS:
        path.write_text(f"dev,name,batch_size,{columns}\ncuda,m,8,{row_of_day(day)}\n")
        site.client("import", path, f"--commit=c{day:02}", f"--commit-time=2026-01-{day:02}")


def test_the_speedup_of_an_imported_wrong_answer_enters_no_trend(site):
    import_days(
        site, "speedup,abs_latency", lambda day: f"{(1.5 if day < 13 else 3) + day % 3 / 1000},10"
    )
    assert [change["commit"] for change in site.json("changes")["changes"]] == ["c13"]
    import_days(site, "accuracy", lambda day: "pass" if day < 13 else "fail_accuracy")
    assert site.json("changes")["changes"] == []
    with closing(sqlite3.connect(site.database)) as database:
        assert database.execute("SELECT max(speedup) < 2 FROM v_trusted_results").fetchone() == (1,)


def test_invalidating_by_time_uses_a_commit_time_added_later(site):
    path = site.folder / "rows.csv"
    for model, flags in (("a", []), ("b", ["--commit-time=2020-01-01"])):
        path.write_text(f"dev,name,batch_size,speedup,abs_latency\ncuda,{model},8,2,10\n")
        site.client("import", path, "--commit=c", *flags)
    site.client("invalidate", "--until=2020-01-02", "--reason=bad")
    assert [row["invalid_reason"] for row in site.json("history")["results"]] == ["bad", "bad"]
