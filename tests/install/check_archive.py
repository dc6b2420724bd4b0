"""Tests of the release archive that scripts/package writes."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from elsewhere import BUILD_ENVIRONMENT, verdicts
from harness import ROOT

C_LIBRARY = re.compile(r"lib(c|dl|m|pthread|resolv|rt|util)\.so")


def test_the_archive_is_small_and_has_what_the_manual_lists(archive, top):
    assert archive.stat().st_size < 40 << 20
    assert archive.name == f"{top.name}.tar.gz"
    section = (ROOT / "docs/install.md").read_text().partition("## What is installed")[2]
    listed = re.findall(r"`([^`]+)`", "".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)))
    assert "bin/tandem" in listed
    assert [path for path in listed if not (top / path).exists()] == []


def test_tandem_loads_only_its_own_libraries_and_the_hosts_c_library(host, top):
    # As in a shell whose conda environment has libraries of the same names.
    host.environment["LD_LIBRARY_PATH"] = str(BUILD_ENVIRONMENT / "lib")
    loaded = dict(re.findall(r"(\S+) => (.*) \(", host.command("ldd", top / "bin/tandem").stdout))
    own = {Path(path).resolve() for name, path in loaded.items() if not C_LIBRARY.match(name)}
    assert own == set((top / "lib/tandem").iterdir())


def test_no_file_names_the_build_environment(top):
    files = [path for path in top.rglob("*") if not path.is_dir()]
    assert not any(path.is_symlink() for path in files)
    assert [path for path in files if bytes(BUILD_ENVIRONMENT) in path.read_bytes()] == []


def test_the_notices_cover_every_library(top):
    notices = (top / "share/tandem/NOTICES").read_text()
    named = set(re.findall(r"^Library: (.*)", notices, re.MULTILINE))
    assert named == {path.name for path in (top / "lib/tandem").iterdir()}
    assert "GCC RUNTIME LIBRARY EXCEPTION" in notices
    assert "GNU GENERAL PUBLIC LICENSE" in notices


def imports(pattern, folders, suffixes):
    files = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    sources = (path for path in files if path.suffix in suffixes and path.name != "bundle.ts")
    return {
        name for path in sources for name in re.findall(pattern, path.read_text(), re.MULTILINE)
    }


def test_the_notices_cover_every_package_that_the_sources_import(top):
    notices = (top / "share/tandem/NOTICES").read_text()
    noticed = set(re.findall(r"^Package: (\S+)", notices, re.MULTILINE))

    folders = ["base", "client", "core", "server", "worker"]
    headers = {
        f"include/{name}" for name in imports(r'^#include [<"](.*)[>"]', folders, (".cc", ".h"))
    }
    records = (json.loads(path.read_text()) for path in BUILD_ENVIRONMENT.glob("conda-meta/*.json"))
    included = {record["name"] for record in records if not headers.isdisjoint(record["files"])}
    assert "cli11" in included
    # These two packages hold only the headers of libre2 and libzlib, which have notices.
    assert included - noticed <= {"re2", "zlib"}

    imported = imports(
        r'(?:from|import) "(@[\w-]+/[\w-]+|\w[\w-]*)', ["client/web"], (".ts", ".tsx")
    )
    assert "preact" in imported
    assert {name for name in imported - noticed if not name.startswith("@proto/")} == set()


def test_a_batch_runs_with_the_checkout_and_its_environment_gone(host):
    lent = host.home / "pytorch"
    lent.mkdir()
    host.hide_build(environment_at=lent)
    host.activate(lent)
    eager, native = host.run("eager", "libtorch_jit")
    assert verdicts([eager]) == [("ok", "pass")]
    assert native["status"] == "skipped"
    assert f"doctor --build-native --python default={lent}/bin/python3" in str(native["error"])


def test_check_gpu_is_whole_and_asks_the_program_beside_it_for_a_gpu(host, top):
    shipped, own = (
        {path.name for path in folder.glob("scripts/lib/check_gpu/*.py")} for folder in (top, ROOT)
    )
    assert shipped == own
    host.environment["PATH"] = f"{BUILD_ENVIRONMENT}/bin:/usr/bin:/bin"
    assert "this host has no GPU" in host.command(top / "scripts/check-gpu", status=2).stderr


def test_a_python_without_pytorch_is_named(host):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", host.home / "bare"], check=True)
    host.activate(host.home / "bare")
    complaint = f"{host.home}/bare/bin/python3 cannot run jobs: it has no PyTorch"
    errors = host.command("tandem", "run", host.batch("eager"), status=2).stderr
    assert complaint in errors
    assert "--python default=PATH" in errors
    assert "Traceback" not in errors
    assert complaint in host.command("tandem", "list", "models", status=2).stderr
    assert complaint in host.last_python_finding(status=1)["message"]


def test_the_doctor_builds_a_native_runner_that_jobs_then_use(host):
    """Uses a fake compiler, which saves a minute. check_pytorches.py uses a real compiler."""
    compiler = host.home / "compiler"
    built = shlex.quote(str(ROOT / "build/bin/tandem-native"))
    compiler.write_text(f'#!/bin/bash\ng++ -M "$@" && install {built} "${{@: -1}}"\n')
    compiler.chmod(0o755)
    host.activate(BUILD_ENVIRONMENT)

    host.environment["CXX"] = "false"
    found = host.last_python_finding("--build-native", status=1)
    assert found["message"].startswith("no native runner was built: false failed")

    host.environment["CXX"] = str(compiler)
    assert (
        f"its native runner is {host.home}/"
        in host.last_python_finding("--build-native")["message"]
    )
    assert verdicts(host.run("libtorch_jit")) == [("ok", "pass")]
