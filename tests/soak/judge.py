"""Judges trace files with Perfetto's trace_processor, beside the load."""

import gzip
import re
import threading
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Optional

from harness import Failure, run

WAITING_MOST = 4

# A file may say that events were lost; any other complaint of the importer makes it invalid.
# Each "query" span is directly inside a "request", unless the begin of that was lost.
QUERY = """
    SELECT printf('lost=%d problems=%s.',
        (SELECT ifnull(sum(coalesce(extract_arg(arg_set_id, 'debug.count'),
                                    extract_arg(arg_set_id, 'args.count'))), 0)
         FROM slice WHERE name = 'tracedd: events lost'),
        (SELECT ifnull(group_concat(name, ' '), '') FROM (
            SELECT name FROM stats
            WHERE value > 0 AND (severity = 'error' OR name GLOB '*_errors')
            UNION SELECT 'negative_duration' FROM slice WHERE dur < -1
            UNION SELECT 'wrong_parent' FROM slice s JOIN slice p ON p.id = s.parent_id
            WHERE s.name = 'request' OR (s.name = 'query' AND p.name != 'request'))))
"""


class Judge:
    """Removes the files that are valid, and keeps the others."""

    def __init__(self, scratch: Path) -> None:
        self.query = scratch / "query.sql"
        self.query.write_text(QUERY)
        self.pool = ThreadPoolExecutor(1)
        self.room = threading.Semaphore(WAITING_MOST)
        self.verdicts: list[Future[Optional[str]]] = []

    def submit(self, file: Path, lost: Optional[int] = None) -> None:
        """A stream's gaps must add up to `lost`. Waits if too many files are waiting."""
        self.room.acquire()
        self.verdicts.append(self.pool.submit(self.problem_of, file, lost))

    def problem_of(self, file: Path, lost: Optional[int]) -> Optional[str]:
        try:
            if file.suffix == ".gz":
                gzip.decompress(file.read_bytes())
            answer = run("trace_processor", "-q", self.query, file).stdout
            found = re.search(r'^"lost=(\d+) problems=([\w ]*)\.', answer, re.M)
            if not found or found[2] or lost not in (None, int(found[1])):
                return f"{file}, with {lost} lost by its summary: {found[0] if found else answer}"
            file.unlink()
            return None
        except (Failure, OSError, EOFError, zlib.error) as error:
            return f"{file}: {error}"
        finally:
            self.room.release()

    def problems(self) -> list[str]:
        return [problem for verdict in self.verdicts if (problem := verdict.result())]
