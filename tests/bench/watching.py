"""The rows for what a rule or a fold adds to a ring session."""

import json
from collections.abc import Callable
from functools import partial
from statistics import median
from subprocess import DEVNULL

from harness import Daemon, Word, background, expect_all_arrived, run, start_daemon
from harness import start_worker, wait_until
from rows import BURST, LONG_RUN, RUNS, Bench, Figure, Figures

REQUEST_EVENTS = 128  # see `requests` in tracedd_loops.c


def sessions(daemon: Daemon) -> int:
    return len(json.loads(run(daemon.tracectl, "status", "--json").stdout)["sessions"])


def costs(bench: Bench, kept_share: float, *options: Word) -> tuple[float, float, float]:
    """The floor, and the CPU time per event of the daemon and of the program."""
    runs = []
    with start_daemon(bench.build / "bin") as daemon:
        record: list[Word] = [daemon.tracectl, "record", "--mode", "ring", "-b", "16M", *options]
        with background(*record, stderr=DEVNULL), start_worker(bench.build / "bench/shared") as w:
            wait_until(lambda: sessions(daemon) == 1, "the session")
            for _ in range(RUNS + 1):
                before = daemon.cpu_ns()
                floor, program = w.time("floor", BURST), w.time("requests", LONG_RUN)
                expect_all_arrived(int(w.emitted * kept_share), *daemon.counts())
                runs.append((floor, (daemon.cpu_ns() - before) / LONG_RUN, program))
    floors, daemons, programs = zip(*runs[1:])
    return median(floors), median(daemons), median(programs)


def added(label: str, kept_share: float, options: list[str], bench: Bench) -> Figures:
    output = "-o", bench.scratch / label
    _, daemon_before, program_before = costs(bench, 1, "-o", "/dev/null")
    floor, daemon, program = costs(bench, kept_share, *output, *options)
    for who, extra, at_most in [
        ("daemon", daemon - daemon_before, 0.5),
        ("program", program - program_before, 0.05),
    ]:
        title = f"a {label} adds, in the {who}"
        yield Figure(title, extra / floor, "x floor", extra, floor, at_most)


WATCHING_ROWS: dict[str, Callable[[Bench], Figures]] = {
    "rule": partial(added, "rule", 1, ["--save-on", "request>1h"]),
    "fold": partial(added, "fold", 2 / REQUEST_EVENTS, ["--fold", "bench"]),
}
