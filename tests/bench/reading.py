"""The rows for tracectl on traces of many shapes (see shapes.c), small and ten times as large."""

import json
import os
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import DEVNULL

from harness import Word, background, expect_all_arrived, expect_summary, peak_memory
from harness import process_cpu_ns, run, start_daemon, wait_until
from rows import Bench, Figure, Figures

SCALE = 10
GROWTH_MAX = 1.5  # of the time per event; tables outgrow the caches
LIVE_COUNT = 100_000  # fits in the region and in a stream's buffer


@dataclass
class Cost:
    ns: float  # of CPU time per event
    mib: float


def children_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


@contextmanager
def shaped(bench: Bench, shape: str, count: int) -> Iterator[tuple[Path, int]]:
    """A trace and its number of events. What is named after it goes with it."""
    trace = bench.scratch / "shape.pftrace"
    program = bench.build / "bench/shapes", shape, str(count)
    summary = run(bench.build / "bin/tracectl", "record", "-o", trace, *program).stderr
    events = int(summary.split(" events")[0].split()[-1])
    expect_summary(summary, events)
    yield trace, events
    for file in bench.scratch.glob("shape.*"):
        file.unlink()


def span_commands(trace: Path) -> dict[str, list[Word]]:
    as_json, packed = trace.with_suffix(".json"), trace.with_suffix(".gz")
    return {
        "report": ["report", trace],
        "convert to Perfetto": ["convert", trace, "-o", "-"],
        "convert to gzip": ["convert", trace, "-o", packed],
        "report on gzip": ["report", packed],
        "convert to JSON": ["convert", trace, "-o", as_json],
        "report on JSON": ["report", as_json],
    }


def counter_commands(trace: Path) -> dict[str, list[Word]]:
    """`report` refuses a trace without spans."""
    as_json = trace.with_suffix(".json")
    return {
        "convert to JSON": ["convert", trace, "-o", as_json],
        "convert from JSON": ["convert", as_json, "-o", "-"],
    }


def heap_commands(trace: Path) -> dict[str, list[Word]]:
    return {
        "heap": ["heap", trace],
        "heap -o": ["heap", trace, "-o", trace.with_suffix(".drawn")],
    }


Commands = Callable[[Path], dict[str, list[Word]]]


def costs(bench: Bench, shape: str, count: int, commands: Commands) -> dict[str, Cost]:
    result = {}
    with shaped(bench, shape, count) as (trace, events):
        for label, command in commands(trace).items():
            before = children_ns()
            kib = peak_memory(bench.build / "bin/tracectl", *command)
            result[label] = Cost((children_ns() - before) / events, kib / 1024)
    return result


def read(shape: str, count: int, commands: Commands, bench: Bench) -> Figures:
    small, large = (costs(bench, shape, n, commands) for n in (count // SCALE, count))
    for label, cost in large.items():
        yield Figure(label, cost.mib, "MiB", cost.ns)
    time = max(large[label].ns / small[label].ns for label in large)
    memory = max(large[label].mib / small[label].mib for label in large)
    yield Figure("worst growth, time per event", time, "x", at_most=GROWTH_MAX)
    yield Figure("worst growth, memory", memory, "x", at_most=SCALE)


def live_ns(bench: Bench, command: list[str], shape: str) -> float:
    """The CPU time per event of the command and the daemon together."""
    with start_daemon(bench.build / "bin") as daemon:

        def sessions() -> list[dict[str, int]]:
            return list(json.loads(run(daemon.tracectl, "status", "--json").stdout)["sessions"])

        watch: list[Word] = [daemon.tracectl, *command, "-s", "live"]
        with background(*watch, stdout=DEVNULL, stderr=DEVNULL) as watcher:
            wait_until(lambda: bool(sessions()), "the session")
            before = daemon.cpu_ns() + process_cpu_ns(watcher.pid)
            run(bench.build / "bench/shapes", shape, str(LIVE_COUNT))
            expect_all_arrived(2 * LIVE_COUNT, *daemon.counts())
            daemon.control("stop", "-s", "live")
            # Until it is reaped, its clock can still be read.
            os.waitid(os.P_PID, watcher.pid, os.WEXITED | os.WNOWAIT)
            return (daemon.cpu_ns() + process_cpu_ns(watcher.pid) - before) / (2 * LIVE_COUNT)


def live(command: list[str], bench: Bench) -> Figures:
    for shape in "spans", "names", "async", "arguments":
        yield Figure(f"with the daemon, {shape}", live_ns(bench, command, shape), "ns/event")


READING_ROWS: dict[str, Callable[[Bench], Figures]] = {
    "read-thread": partial(read, "threads", 2000, span_commands),
    "read-procs": partial(read, "processes", 200, span_commands),
    "read-sites": partial(read, "sites", 50_000, span_commands),
    "read-names": partial(read, "names", 1_000_000, span_commands),
    "read-async": partial(read, "async", 250_000, span_commands),
    "read-deep": partial(read, "deep", 250_000, span_commands),
    "read-args": partial(read, "arguments", 200_000, span_commands),
    "read-flows": partial(read, "flows", 200_000, span_commands),
    "read-ids": partial(read, "wide-ids", 100_000, span_commands),
    "read-values": partial(read, "counters", 500_000, counter_commands),
    "read-heap": partial(read, "objects", 500_000, heap_commands),
    "top": partial(live, ["top"]),
    "tail": partial(live, ["tail"]),
    "tail-json": partial(live, ["tail", "--json"]),
}
