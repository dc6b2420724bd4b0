"""Whatever the manual names exists: pages, headings, commands, flags and tables."""

import functools
import re
import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import unquote, urlsplit

import pytest
from harness import BINARY, ROOT
from manual import PAGES, anchors, code_blocks, links, name_of, tokens
from transcript import steps_of

FLAG = r"(?<![\w=-])--[a-z][a-z0-9-]*"
# Captures the arguments of `tandem`, up to the end of the shell command.
INVOCATION = r"(?:^|[(;|&/]|=\S* )\s*tandem +([a-z][^\n#;&)]*?)(?= \| |[\n#;&)]|$)"
SOURCE_FOLDERS = (
    *("base", "benchmarks", "client", "cmake", "core", "deploy", "examples", "migrations"),
    *("proto", "runner", "scripts", "server", "worker"),
)

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


@functools.cache
def help_of(*words):
    done = subprocess.run([BINARY, *words, "--help"], capture_output=True, text=True, check=True)
    return done.stdout.partition("\nExamples:")[0]


def subcommands(*words):
    return re.findall(r"^  (\w+)", help_of(*words).partition("SUBCOMMANDS:")[2], re.MULTILINE)


def flags_of(*words):
    names = re.findall(r"^ {1,12}(?:-\w, +)?(--.*?)(?:  |$)", help_of(*words), re.MULTILINE)
    return set(re.findall(FLAG, " ".join(names)))


@functools.cache
def every_flag():
    """Returns the program's flags, and those that the checkout's scripts and benchmarks mention."""
    flags = flags_of()
    for command in subcommands():
        flags |= flags_of(command).union(*(flags_of(command, a) for a in subcommands(command)))
    return flags | set(grep(r"--[a-z][a-z0-9-]*", "-h", "benchmarks", "examples", "scripts"))


def grep(pattern, *arguments):
    search = ["grep", "-rIoE", "-e", pattern, *arguments]
    return subprocess.check_output(search, cwd=ROOT, text=True).splitlines()


def spans(page):
    return [span.content for span in tokens(page, "code_inline")]


def mistakes_in(arguments):
    command, *rest = re.sub(r"'[^']*'|\"[^\"]*\"", "", arguments).split()
    if command not in subcommands():
        return [f"tandem {command}"]
    known = flags_of(command)
    actions = subcommands(command)
    if actions and rest and re.fullmatch(r"[a-z|]+", rest[0]):
        if unknown := set(rest[0].split("|")) - set(actions):
            return [f"tandem {command} {action}" for action in unknown]
        actions = rest[0].split("|")
    known = known.union(*(flags_of(command, action) for action in actions))
    return [f"tandem {command} {flag}" for flag in set(re.findall(FLAG, " ".join(rest))) - known]


def invocations(page):
    code = code_blocks(page, "sh") + spans(page)
    code += [step.command for block in code_blocks(page, "console") for step in steps_of(block)]
    return re.findall(INVOCATION, "\n".join(code).replace("\\\n", " "), re.MULTILINE)


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in links(page):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if url.scheme:
            continue
        if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    listed = {ROOT / urlsplit(link).path for link in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) <= listed


def test_pages_that_the_source_names_exist():
    found = grep(r"\bdocs/[A-Za-z0-9_./-]+\.(md|json)", *SOURCE_FOLDERS)
    assert [line for line in found if not (ROOT / line.split(":")[1]).exists()] == []


@each_page
def test_paths_in_the_checkout_exist(page):
    # A path with capitals has a placeholder, and benchmarks/dynamo is PyTorch's folder.
    path = rf"(?:{'|'.join(SOURCE_FOLDERS)}|suites|tests)/(?!dynamo)[a-z0-9_./-]*(?= |$)"
    named = [match[0] for span in spans(page) if (match := re.match(path, span))]
    assert [name for name in named if not (ROOT / name).exists()] == []


@each_page
def test_flags_named_by_themselves_exist(page):
    named = {match[0] for span in spans(page) if (match := re.match(FLAG, span))}
    # These are the flags of PyTorch's harness, in the first column of the table of replacements.
    table = page.read_text().partition("| the harness | tandem |")[2].partition("\n\n")[0]
    foreign = re.findall(FLAG, " ".join(re.findall(r"^\| (.*?) \|", table, re.MULTILINE)))
    assert named - every_flag() - set(foreign) == set()


@each_page
def test_commands_and_flags_exist(page):
    assert [mistake for words in invocations(page) for mistake in mistakes_in(words)] == []


def test_a_mistaken_command_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "`./tandem runn`, `tandem token mint`\n"
        "```sh\nid=$(tandem submit --model m \\\n  --quickly) # --fine\n```\n"
    )
    found = {mistake for words in invocations(page) for mistake in mistakes_in(words)}
    assert found == {"tandem runn", "tandem token mint", "tandem submit --quickly"}


def test_the_table_of_commands_is_whole_and_right():
    table = (ROOT / "docs/commands.md").read_text().partition("\n## ")[0].replace("\\|", "|")
    rows = re.findall(r"^\| `(.*?)`", table, re.MULTILINE)
    assert {row.split()[0] for row in rows} == set(subcommands())
    assert [mistake for row in rows for mistake in mistakes_in(row)] == []


def test_the_manual_has_every_table_and_the_views_columns():
    page = (ROOT / "docs/api.md").read_text()
    with closing(sqlite3.connect(":memory:")) as database:
        for migration in sorted(ROOT.glob("migrations/*.sql")):
            database.executescript(migration.read_text())
        tables = database.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        )
        assert [name for (name,) in tables if f"`{name}`" not in page] == []
        for view in ("v_results", "v_commits", "v_changes"):
            [row] = re.findall(rf"^\| `{view}` (.*)", page, re.MULTILINE)
            columns = database.execute(f"SELECT * FROM {view}").description
            assert re.findall(r"`(\w+)`", row) == [name for name, *_ in columns]
