"""Plays a page's `console` blocks in a shell. CONTRIBUTING.md has the conventions."""

import os
import re
import signal
import subprocess
from dataclasses import dataclass, field

import psutil
from harness import TIMEOUT_SECONDS, is_gone, until

UNIT = r" (?:[mµn]?s|[kMG]i?B)\b"
# The parts of a line of output that differ from run to run. The manual writes the id of a batch
# with letters and digits in turn: k3v9x2m7q4.
VARYING = (
    r"(?P<gap> ?\.\.\. ?)"
    r"|(?P<id>\b(?:[a-z]\d){5}\b)"
    rf"|(?P<figure>[-+]?\d+\.\d+(?:{UNIT})?|[-+]?\d+(?:{UNIT}|(?=%)))"
)
ANY_FIGURE = rf"[-+]?[\d.,]+(?:{UNIT})?"


@dataclass
class Step:
    command: str
    shown: list[str] = field(default_factory=list)

    @property
    def status(self):
        return int(match[1]) if (match := re.search(r"# exits with (\d+)$", self.command)) else 0

    def is_unfinished(self):
        if document := re.search(r"<<'?(\w+)'?\n", self.command + "\n"):
            return not self.command.endswith(f"\n{document[1]}")
        return self.command.endswith("\\")


def steps_of(block):
    steps = []
    for line in block.splitlines():
        if steps and steps[-1].is_unfinished():
            steps[-1].command += f"\n{line}"
        elif line.startswith("$ "):
            steps.append(Step(line.removeprefix("$ ")))
        elif line.strip() not in ("", "..."):
            steps[-1].shown.append(line)
    return steps


def tidy(line):
    """Removes a line's padding, and the mark of a warning, which depends on the host's load."""
    return " ".join(line.replace("] !", "]").split())


class Shell:
    """Runs steps in one bash. `real` maps the manual's ports, cores and ids to this run's."""

    def __init__(self, folder, environment, logs, real):
        self.logs = logs
        self.real = dict(real)
        self.count = 0
        self.bash = subprocess.Popen(
            ["bash", "-o", "pipefail"],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def play(self, step):
        command = step.command
        for shown, real in self.real.items():
            command = command.replace(shown, real)
        log, status, daemon = self._run(command)
        if command.endswith("&"):
            until(lambda: is_gone(daemon) or not self._first_missing(step.shown, log.read_text()))
        story = f"$ {command}\n{log.read_text()}"
        assert status == step.status, story
        missing = self._first_missing(step.shown, log.read_text())
        assert missing is None, f"the manual shows {missing!r}, which is not in:\n{story}"

    def _run(self, command):
        """Runs a command. Returns its log file, its exit status and the newest background pid."""
        self.count += 1
        log, end = self.logs / f"{self.count}.log", self.logs / f"{self.count}.end"
        self.bash.stdin.write(
            f"{{ {command}\n}} </dev/null &>'{log}'; echo $? ${{!:-0}} >'{end}'\n"
        )
        self.bash.stdin.flush()
        until(lambda: self.bash.poll() is not None or (end.exists() and end.read_text()))
        assert self.bash.poll() is None, f"the shell ended at: {command}"
        return log, *map(int, end.read_text().split())

    def _first_missing(self, shown, output):
        lines = map(tidy, output.splitlines())
        for wanted in shown:
            match = next(filter(None, map(self._pattern(tidy(wanted)).fullmatch, lines)), None)
            if not match:
                return wanted
            self.real |= match.groupdict()
        return None

    def _pattern(self, line):
        known = "|".join(map(re.escape, self.real))
        pattern = ""
        for part in re.finditer(rf"(?P<known>{known})|{VARYING}|.", line):
            text = part[0]
            if part.lastgroup == "gap":
                pattern += ".*"
            elif part.lastgroup == "figure":
                pattern += ANY_FIGURE
            elif part.lastgroup == "id":
                pattern += f"(?P={text})" if f"<{text}>" in pattern else rf"(?P<{text}>\w{{10}})"
            else:
                pattern += re.escape(self.real.get(text, text))
        return re.compile(pattern)

    def close(self):
        started = psutil.Process(self.bash.pid).children(recursive=True)
        os.killpg(self.bash.pid, signal.SIGTERM)
        self.bash.communicate(timeout=TIMEOUT_SECONDS)
        until(lambda: all(is_gone(process.pid) for process in started))
