"""A copy of the launcher on a fake machine, where installing and building are faked."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FAKES = Path(__file__).with_name("fakes")
# The only programs that set-up may assume: bash, coreutils, sed and flock.
SYSTEM_PROGRAMS = (
    *("bash", "cat", "dirname", "env", "flock", "ln", "ls", "mkdir", "nproc", "readlink"),
    *("realpath", "rm", "sed", "sha256sum", "sort", "tail", "tee", "touch"),
)
CHECKOUT_FILES = (
    *("tandem", "environment.yml", "environment-web.yml", "package.json", "package-lock.json"),
)


class Sandbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve() / "with spaces"
        self.checkout = self.folder / "checkout"
        self.cache = self.folder / "cache"
        self.bin = self.folder / "bin"
        self.state = self.folder / "state"
        self.environment = {
            "HOME": str(self.folder / "home"),
            "LANG": "C.UTF-8",
            "PATH": str(self.bin),
            "TANDEM_CACHE_DIR": str(self.cache),
        }
        self._processes: list[subprocess.Popen[str]] = []

        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")
        shutil.copytree(ROOT / "client/web", self.checkout / "client/web")
        for name in CHECKOUT_FILES:
            shutil.copy(ROOT / name, self.checkout)
        self.bin.mkdir()
        for name in SYSTEM_PROGRAMS:
            (self.bin / name).symlink_to(shutil.which(name) or name)
        self.state.mkdir()
        (self.state / "calls").touch()
        shutil.copy(FAKES / "tool.sh", self.state)
        (self.bin / "real-python").symlink_to(sys.executable)
        program = self.state / "program"
        program.write_text("#!/usr/bin/env real-python\n" + (FAKES / "program.py").read_text())
        program.chmod(0o755)

    def install(self, tool: str) -> None:
        (self.bin / tool).symlink_to(self.state / "tool.sh")

    def calls(self, tool: str) -> list[str]:
        lines = (self.state / "calls").read_text().splitlines()
        return [line for line in lines if line.startswith(f"{tool} ")]

    def installs(self, package: str, tool: str = "micromamba") -> list[str]:
        """Returns the tool's calls that created an environment with this package."""
        return [call for call in self.calls(tool) if f" {package}=" in call]

    def prefixes(self) -> set[Path]:
        """Returns the prefixes that were created for environment.yml."""
        return set(self.cache.glob("envs/*/")) - set(self.cache.glob("envs/tandem-web-*/"))

    def seen_by(self, tool: str, what: str) -> str:
        """Returns the "environment" or the "descriptors" that the tool last ran with."""
        return (self.state / f"{tool}.{what}").read_text()

    @contextlib.contextmanager
    def failing(self, tool: str, output: str) -> Iterator[None]:
        error = self.state / f"{tool}.error"
        error.write_text(output)
        yield
        error.unlink()

    @contextlib.contextmanager
    def launch_held_in(self, tool: str) -> Iterator[subprocess.Popen[str]]:
        """Starts the launcher, and keeps it waiting inside `tool` until the block ends."""
        hold = self.state / f"{tool}.hold"
        os.mkfifo(hold)
        process = self.start()
        with hold.open("w"):
            hold.unlink()
            yield process

    def start(self, *arguments: str, program: Path | None = None) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [program or self.checkout / "tandem", *arguments],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test run in the background inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self._processes.append(process)
        return process

    def run(self, *arguments: str, program: Path | None = None) -> subprocess.CompletedProcess[str]:
        return finish(self.start(*arguments, program=program))

    def close(self) -> None:
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                finish(process)


def finish(process: subprocess.Popen[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    stdout, stderr = process.communicate(stdin)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
