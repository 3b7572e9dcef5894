"""The programs on which `record --heap` is compared with heaptrack, and their wall times."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from harness import Word, run

LOOP_PAIRS = 5_000_000
SQL = """
CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, size);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
INSERT INTO t SELECT i, printf('name %d', i * 7919 % 100003), i % 977 FROM n;
CREATE INDEX by_name ON t(name);
SELECT count(DISTINCT upper(name)), sum(length(name || size)) FROM t;
"""
PYTHON = """
import json
rows = [{"id": i, "name": f"name {i}", "tags": [i, str(i)]} for i in range(100000)]
print(len(json.loads(json.dumps(rows))))
"""
COMMITS = 3000


def git_log(scratch: Path) -> list[Word]:
    repository, script = scratch / "repository", ""
    for i in range(COMMITS):
        text = "".join(f"line {n * (i if n % 5 == 0 else 1)}\n" for n in range(100))
        script += f"commit refs/heads/main\ncommitter A <a@example.org> {i} +0000\ndata 0\n"
        script += f"M 644 inline file{i % 50}\ndata {len(text)}\n{text}\n"
    run("git", "init", "--bare", repository)
    run("git", "-C", repository, "fast-import", input=script)
    return ["git", "-C", repository, "log", "--stat", "--patch", "main"]


REAL_PROGRAMS: dict[str, Callable[[Path], list[Word]]] = {
    "sqlite3": lambda _: ["sqlite3", ":memory:", SQL],
    "git": git_log,
    "python3": lambda _: ["python3", "-c", PYTHON],
}


def wall_s(*command: Word) -> tuple[float, str]:
    """Returns the seconds that the command takes, and what it says on standard error."""
    # Otherwise Python serves most objects from its own pools.
    environment = {**os.environ, "PYTHONMALLOC": "malloc", "PATH": os.defpath}
    start = time.monotonic()
    summary = run(*command, env=environment).stderr
    return time.monotonic() - start, summary
