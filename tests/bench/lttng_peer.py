"""Records with LTTng-UST, through a session daemon of the benchmark's own."""

import os
import pwd
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import Failure, Worker, background, expect_all_arrived, run, start_worker, wait_until

PACKAGES = "liblttng-ust-dev lttng-tools babeltrace2"

# Members of LTTng's tracing group would be sent to the machine's daemon, so name another group.
LTTNG = ["lttng", "--no-sessiond", "--group", "tracedd-bench"]


def is_installed(program: Path) -> bool:
    return program.exists() and all(map(shutil.which, ["lttng", "lttng-sessiond", "babeltrace2"]))


def count_events(trace: Path) -> int:
    report = run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0").stdout
    match = re.search(r"(\d+) Event messages", report)
    if not match:
        raise Failure(f"babeltrace2 gave no count: {report.strip()}")
    return int(match[1])


@contextmanager
def recorded_worker(program: Path) -> Iterator[Worker]:
    """On leaving, checks that the trace holds all that the worker emitted."""
    with tempfile.TemporaryDirectory(prefix="tracedd-bench-lttng.") as folder:
        home = Path(folder)
        options: dict[str, Any] = {"env": {**os.environ, "LTTNG_HOME": folder}, "cwd": home}
        # Root's session daemon ignores LTTNG_HOME and serves the whole machine.
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
            options.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        program = shutil.copyfile(program, home / "worker")
        program.chmod(0o755)

        def answers() -> bool:
            if daemon.poll() is not None:
                raise Failure(f"lttng-sessiond ended with status {daemon.returncode}")
            return subprocess.run([*LTTNG, "list"], capture_output=True, **options).returncode == 0

        def lttng(arguments: str) -> None:
            run(*LTTNG, *arguments.split(), **options)

        with background("lttng-sessiond", "--no-kernel", "--quiet", **options) as daemon:
            wait_until(answers, "lttng-sessiond to start")
            lttng("create bench --output trace")
            lttng("enable-channel --userspace --subbuf-size 4M --num-subbuf 8 spans")
            lttng("add-context --userspace --channel spans --type vtid")
            lttng("enable-event --userspace --channel spans bench:*")
            lttng("start")
            with start_worker(program, **options) as worker:
                yield worker
                lttng("destroy")
        expect_all_arrived(worker.emitted, count_events(home / "trace"))
