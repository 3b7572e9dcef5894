"""The rows for what tracedd costs while little or nothing happens."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from subprocess import PIPE

from harness import Failure, Word, background, expect_summary, start_daemon
from rows import Bench, Figure, Figures

STARTS = 301
COMMANDS = 21
QUIET_S = 5
CROWD = 200


def elapsed_ms(*command: Word) -> float:
    """From before posix_spawn() until it has been reaped."""
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    environment = dict(os.environ)
    start = time.monotonic_ns()
    pid = os.posix_spawn(command[0], command, environment, file_actions=silence)
    status = os.waitpid(pid, 0)[1]
    if status != 0:
        raise Failure(f"{' '.join(map(str, command))} failed")
    return (time.monotonic_ns() - start) / 1e6


def added_start_ms(programs: Path) -> float:
    without, linked = programs / "empty-without", programs / "empty"
    return median(elapsed_ms(linked) - elapsed_ms(without) for _ in range(STARTS))


@contextmanager
def waiting(program: Path) -> Iterator[int]:
    with background(program, "wait", stdin=PIPE, stdout=PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        yield process.pid


def own_memory_kib(program: Path) -> tuple[int, int]:
    """The resident pages that are its own, the region's among them; and those of libtracedd.so."""
    with waiting(program) as pid:
        maps = Path(f"/proc/{pid}/smaps").read_text()
        files = Path(f"/proc/{pid}/fd").iterdir()
        region = sum(fd.stat().st_blocks // 2 for fd in files if "memfd:" in os.readlink(fd))
    sizes = re.findall(r"^(\w+-.*)\n(?s:.*?)^Rss: +(\d+)(?s:.*?)^Anonymous: +(\d+)", maps, re.M)
    code = sum(int(rss) - int(own) for name, rss, own in sizes if "libtracedd.so" in name)
    return region + sum(int(own) for _, _, own in sizes), code


def added_memory_kib(programs: Path) -> tuple[float, float]:
    """Where the stack and the heap begin varies by a page, hence the medians."""
    own, code = zip(*(own_memory_kib(programs / "empty") for _ in range(COMMANDS)))
    without = median(own_memory_kib(programs / "empty-without")[0] for _ in range(COMMANDS))
    return median(own) - without, median(code)


def linking(bench: Bench) -> Figures:
    programs = bench.build / "bench"
    yield Figure("added to a start, no daemon", added_start_ms(programs), "ms", at_most=0.3)
    with start_daemon(bench.build / "bin"):
        yield Figure("added to a start, with daemon", added_start_ms(programs), "ms", at_most=0.3)
        own, code = added_memory_kib(programs)
    yield Figure("own resident memory while off", own, "KiB", at_most=64)
    yield Figure("shared pages of libtracedd.so", code, "KiB")


@contextmanager
def crowd(bench: Bench) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(CROWD):
            stack.enter_context(waiting(bench.build / "bench/empty"))
        yield


def quiet(bench: Bench) -> Figures:
    """Each program has written one event, so that there is a thread and a block to look at."""
    with start_daemon(bench.build / "bin") as daemon:
        daemon.control("start")
        with crowd(bench):
            daemon.receive(CROWD)
            time.sleep(1)
            cpu, wall = daemon.cpu_ns(), time.monotonic_ns()
            time.sleep(QUIET_S)
            percent = 100 * (daemon.cpu_ns() - cpu) / (time.monotonic_ns() - wall)
            expect_summary(daemon.control("stop"), CROWD)
    yield Figure(f"daemon, {CROWD} quiet programs", percent, "% of a core", at_most=1)


def commands(bench: Bench) -> Figures:
    tracectl, trace = bench.build / "bin/tracectl", bench.scratch / "empty.pftrace"
    record = tracectl, "record", "-o", trace, bench.build / "bench/empty"
    ms = median(elapsed_ms(*record) for _ in range(COMMANDS))
    yield Figure("record of an empty program", ms, "ms", at_most=20)

    names = "start", "status", "stop"
    with start_daemon(bench.build / "bin"), crowd(bench):
        rounds = [[elapsed_ms(tracectl, name) for name in names] for _ in range(COMMANDS)]
    for name, times in zip(names, zip(*rounds)):
        yield Figure(f"{name}, {CROWD} programs", median(times), "ms", at_most=20)


OVERHEAD_ROWS: dict[str, Callable[[Bench], Figures]] = {
    "linking": linking,
    "quiet": quiet,
    "commands": commands,
}
