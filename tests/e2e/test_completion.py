"""Tests of shell completion and of --version."""

import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from harness import BINARY, ROOT


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["hist"], ["history"]),
        (["token", "re"], ["revoke"]),
        (["run", "--dry"], ["--dry-run"]),
        (["run", "--dtype", "f"], ["float16", "float32"]),
        (["run", "--suite", "=", "sm"], ["smoke"]),
        (["run", "--mode", "="], ["generation", "inference", "training"]),
        (["run", "--model", "torchbench/dcg"], ["torchbench/dcgan"]),
        (["export", "--format", "h"], ["hud-v3"]),
        (["list", "b"], ["backends"]),
        (["run", "--json", ""], []),
    ],
)
def test_bash_completes(words, expected):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _tandem "$1"; echo "${COMPREPLY[@]}" """
    completions = ROOT / "client/cli/completions/tandem.bash"
    command = ["bash", "-c", script, "bash", completions, BINARY, *words]
    assert subprocess.check_output(command, text=True).split() == expected


def test_a_flag_joined_to_its_value_is_completed_whole(site):
    assert site.command("__complete", "run", "--dtype=b").stdout == "--dtype=bfloat16\t\n"


def test_the_version_names_the_commit_and_the_schema_of_a_new_database(site):
    pattern = r"tandem [\d.]+ \(commit (\w+)(?:-dirty)?, schema (\d+)\)\n"
    commit, schema = re.fullmatch(pattern, site.command("--version").stdout).groups()
    if (ROOT / ".git").exists():
        subprocess.run(["git", "-C", ROOT, "cat-file", "-e", f"{commit}^{{commit}}"], check=True)
    site.submit()
    with closing(sqlite3.connect(site.database)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (int(schema),)
