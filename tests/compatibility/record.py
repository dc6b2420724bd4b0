"""Records a release's database, query answers and flags. ./record runs this in isolation.

Usage: record.py SITE OUTPUT PRIVATE...

Works in the folder SITE, and fails if the database contains any of the PRIVATE paths.
"""

import gzip
import json
import sqlite3
import sys
import zlib
from contextlib import closing
from pathlib import Path

from command_line import accepted_by_each_command
from harness import Site
from sample_history import fill


def main(folder, output, *private):
    with closing(Site(folder, folder / "cache")) as site:
        queries = fill(site)
        answers = [{"query": query, "answer": site.json(*query)} for query in queries]
        site.client("db", "backup", "whole.db")
    with closing(sqlite3.connect(folder / "whole.db")) as database:
        artifacts = [
            zlib.decompress(row[0]) for row in database.execute("SELECT content FROM artifacts")
        ]
    content = (folder / "whole.db").read_bytes()
    for path in private:
        if any(path.encode() in part for part in [content, *artifacts]):
            sys.exit(f"the database holds '{path}'")

    (output / "history.db.gz").write_bytes(gzip.compress(content, mtime=0))
    (output / "answers.json.gz").write_bytes(gzip.compress(json.dumps(answers).encode(), mtime=0))
    lines = [f"{name}: {' '.join(flags)}\n" for name, flags in accepted_by_each_command().items()]
    (output / "commands.txt").write_text("".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
