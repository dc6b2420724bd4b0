"""Reads and writes the archive of results: each step's record, batch and log, and other logs."""

from __future__ import annotations

import io
import json
import tarfile
import time
from pathlib import Path

from check_gpu.readings import Record

_TOP_FOLDER = "check-gpu/"
_RECORD = "/record.json"
# A longer log keeps only its start and its end.
_MAX_LOG_BYTES = 1 << 20


class Results:
    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}

    def load(self, archive: Path) -> None:
        """Adds the archive's files, replacing loaded files of the same name."""
        with tarfile.open(archive) as tar:
            for member in tar:
                if content := tar.extractfile(member):
                    self._files[member.name.removeprefix(_TOP_FOLDER)] = content.read()

    def add(self, name: str, text: str) -> None:
        self._files[name] = text.encode()

    def add_logs(self, folder: Path, under: str) -> None:
        for path in folder.iterdir():
            content, half = path.read_bytes(), _MAX_LOG_BYTES // 2
            if path.suffix == ".log" and len(content) > _MAX_LOG_BYTES:
                content = content[:half] + b"\n[The middle was dropped.]\n" + content[-half:]
            self._files[f"{under}/{path.name}"] = content

    def add_record(self, step: str, record: Record) -> None:
        self.add(step + _RECORD, json.dumps(record, indent=1))

    def forget(self, steps: list[str]) -> None:
        folders = tuple(f"{step}/" for step in steps)
        self._files = {k: v for k, v in self._files.items() if not k.startswith(folders)}

    def records(self) -> dict[str, Record]:
        return {
            name.removesuffix(_RECORD): json.loads(content)
            for name, content in self._files.items()
            if name.endswith(_RECORD)
        }

    def save(self, archive: Path) -> None:
        """Replaces the archive atomically, so that a killed command leaves a complete archive."""
        archive.parent.mkdir(parents=True, exist_ok=True)
        draft = archive.with_name(archive.name + ".draft")
        with tarfile.open(draft, "w:gz", compresslevel=3) as tar:
            for name, content in sorted(self._files.items()):
                member = tarfile.TarInfo(_TOP_FOLDER + name)
                member.size, member.mtime = len(content), int(time.time())
                tar.addfile(member, io.BytesIO(content))
        draft.replace(archive)
