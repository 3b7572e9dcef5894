"""What is measured, and the targets. The method is in docs/performance.md."""

import ctypes
import json
import os
import re
import resource
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Optional

import lttng_peer
import malloc_peer
from harness import Daemon, Failure, Word, Worker, expect_all_arrived, expect_summary
from harness import peak_memory, run, start_daemon, start_worker

ROUNDS = 31  # of bursts in one program
RUNS = 5  # of whole recordings
BURST = 1 << 19  # fits in the region whatever the event, even if the daemon gets no CPU meanwhile
LONG_RUN = 1 << 24
RING_EVENTS = 1 << 22  # fits in the default ring
IDLE_S = 2
COLLECTOR_REQUESTS = 100_000  # about 15 M heap records
MB = 10**6
# What `report` answers, but for percentiles and recursion, which would cost trace_processor more.
REPORT_SQL = """
    SELECT 2 * count(*), category, name, sum(dur), sum(dur - ifnull(inside, 0)), max(dur) FROM slice
    LEFT JOIN (SELECT parent_id AS id, sum(dur) AS inside FROM slice GROUP BY parent_id) USING (id)
    WHERE dur >= 0 AND category != 'tracedd' GROUP BY category, name
"""
PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Figure:
    label: str
    value: float
    unit: str
    ns: Optional[float] = None
    floor_ns: Optional[float] = None
    at_most: Optional[float] = None
    at_least: Optional[float] = None


Figures = Iterator[Figure]


class Skipped(Exception):
    """A row that this machine cannot measure."""


@dataclass
class Bench:
    build: Path
    scratch: Path

    @contextmanager
    def session(
        self, *options: str, program: str = "shared", threads: int = 1, clock: str = ""
    ) -> Iterator[tuple[Daemon, Worker]]:
        """A new daemon that records a new worker into a ring."""
        with start_daemon(self.build / "bin", *(["--clock", clock] if clock else [])) as daemon:
            daemon.control("start", *options)
            with start_worker(self.build / "bench" / program, threads) as worker:
                yield daemon, worker


def against_floor(
    label: str, pairs: list[tuple[float, float]], at_most: Optional[float] = None
) -> Figure:
    """Each pair is the floor and the cost that was measured straight after it."""
    floors, costs = zip(*pairs)
    ratio = median(cost / floor for floor, cost in pairs)
    return Figure(label, ratio, "x floor", median(costs), median(floors), at_most)


def floor_ns(bench: Bench) -> float:
    with start_worker(bench.build / "bench/shared") as worker:
        return median(worker.time("floor", BURST) for _ in range(RUNS))


def burst(daemon: Daemon, worker: Worker, loop: str, events: int = BURST) -> tuple[float, float]:
    pair = worker.time("floor", events), worker.time(loop, events)
    daemon.receive(worker.emitted)
    return pair


def event(
    label: str,
    at_most: Optional[float],
    bench: Bench,
    loop: str = "span",
    program: str = "shared",
    threads: int = 1,
    clock: str = "",
) -> Figures:
    events = BURST * min(threads, 4)
    with bench.session(program=program, threads=threads, clock=clock) as (daemon, worker):
        burst(daemon, worker, loop, events)
        pairs = [burst(daemon, worker, loop, events) for _ in range(ROUNDS)]
    yield against_floor(label, pairs, at_most)


def off(bench: Bench) -> Figures:
    with bench.session("-c", "other") as (daemon, worker):
        pairs = [
            (worker.time("floor", BURST), worker.time("span", LONG_RUN)) for _ in range(ROUNDS)
        ]
        daemon.receive(0)
    yield against_floor("span, category off", pairs, 0.1)


def lttng(bench: Bench) -> Figures:
    program = bench.build / "bench/lttng"
    if not lttng_peer.is_installed(program):
        raise Skipped(f"it needs {lttng_peer.PACKAGES}")
    with bench.session() as (daemon, worker), lttng_peer.recorded_worker(program) as peer:
        rounds = [
            (*burst(daemon, worker, "span"), peer.time("span", BURST // 4))
            for _ in range(ROUNDS + 1)
        ][1:]
    yield against_floor("LTTng-UST span", [(floor, theirs) for floor, _, theirs in rounds])
    speed_up = median(theirs / ours for _, ours, theirs in rounds)
    yield Figure("tracedd is faster by", speed_up, "x", at_least=6)


def ring(bench: Bench) -> Figures:
    pairs = []
    with bench.session() as (daemon, worker):
        for _ in range(RUNS + 1):
            before = daemon.cpu_ns()
            floor = worker.time("floor", BURST)
            worker.time("span", LONG_RUN)
            daemon.receive(worker.emitted)
            pairs.append((floor, (daemon.cpu_ns() - before) / LONG_RUN))
    yield against_floor("daemon alone, into a full ring", pairs[1:], 0.5)


@dataclass
class Recording:
    """All per event."""

    floor_ns: float
    program_ns: float
    total_ns: float
    wall_ns: float
    size: float


def children_cpu_ns() -> float:
    """Of all descendants that have ended, once the last has."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def record(bench: Bench, events: int, *options: str, threads: int = 1) -> Recording:
    # Makes the private daemon ours to wait for and to count, should it outlive tracectl.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    tracectl, program = bench.build / "bin/tracectl", bench.build / "bench/shared"
    trace = bench.scratch / "trace.pftrace"
    floor = floor_ns(bench)

    cpu, wall = children_cpu_ns(), time.monotonic_ns()
    job = f"span {events // threads}\n"
    result = run(tracectl, "record", *options, "-o", trace, program, str(threads), input=job)
    wall, cpu = time.monotonic_ns() - wall, children_cpu_ns() - cpu

    expect_summary(result.stderr, events)
    totals = int(result.stdout), cpu, wall, trace.stat().st_size
    trace.unlink()
    return Recording(floor, *(total / events for total in totals))


def to_file(bench: Bench) -> Figures:
    runs = [record(bench, LONG_RUN) for _ in range(RUNS)]
    yield against_floor("program and daemon", [(r.floor_ns, r.total_ns) for r in runs], 3.3)
    yield against_floor("  the program's share", [(r.floor_ns, r.program_ns) for r in runs])
    yield Figure("throughput", median(1e3 / r.wall_ns for r in runs), "M events/s", at_least=50)
    yield Figure("size", median(r.size for r in runs), "bytes/event", at_most=14)


def threads_to_file(threads: int, bench: Bench) -> Figures:
    runs = [record(bench, LONG_RUN, threads=threads) for _ in range(RUNS)]
    pairs = [(r.floor_ns, r.total_ns - r.program_ns) for r in runs]
    yield against_floor(f"daemon, {threads} threads to a file", pairs, 3)


def compressed(bench: Bench) -> Figures:
    runs = [record(bench, RING_EVENTS, "-z") for _ in range(RUNS)]
    yield against_floor("program and daemon, -z", [(r.floor_ns, r.total_ns) for r in runs])
    yield Figure("size with -z", median(r.size for r in runs), "bytes/event", at_most=5)


def dumps(bench: Bench, name: str) -> tuple[list[tuple[float, float]], float]:
    """Returns the daemon's CPU per event beside the floor, and millions of events a second."""
    trace, pairs, rates = bench.scratch / name, [], []
    with bench.session() as (daemon, worker):
        while worker.emitted < RING_EVENTS:
            burst(daemon, worker, "span")
        for _ in range(RUNS):
            floor = worker.time("floor", BURST)
            cpu, wall = daemon.cpu_ns(), time.monotonic_ns()
            summary = daemon.control("dump", "-o", trace)
            rates.append(RING_EVENTS * 1e3 / (time.monotonic_ns() - wall))
            pairs.append((floor, (daemon.cpu_ns() - cpu) / RING_EVENTS))
            expect_summary(summary, RING_EVENTS)
            trace.unlink()
    return pairs, median(rates)


def dump(bench: Bench) -> Figures:
    yield against_floor("daemon, dump of a ring", dumps(bench, "dump.pftrace")[0], 2)


def json_dump(bench: Bench) -> Figures:
    pairs, rate = dumps(bench, "dump.json")
    yield against_floor("daemon, dump as JSON", pairs)
    yield Figure("JSON throughput", rate, "M events/s", at_least=10)


@contextmanager
def recorded(bench: Bench, name: str, events: int) -> Iterator[Path]:
    trace, program = bench.scratch / name, bench.build / "bench/shared"
    job = f"span {events}\n"
    result = run(bench.build / "bin/tracectl", "record", "-o", trace, program, "1", input=job)
    expect_summary(result.stderr, events)
    yield trace
    trace.unlink()


def report_seconds(bench: Bench, trace: Path, events: int) -> float:
    start = time.monotonic()
    rows = json.loads(run(bench.build / "bin/tracectl", "report", "--json", trace).stdout)
    seconds = time.monotonic() - start
    expect_all_arrived(events, sum(2 * row["count"] for row in rows))
    return seconds


def report(bench: Bench) -> Figures:
    events = LONG_RUN // 2
    with recorded(bench, "report.pftrace", events) as trace:
        ours = median(report_seconds(bench, trace, events) for _ in range(RUNS))
        yield Figure("report, Perfetto", events / ours / 1e6, "M events/s", at_least=20)
        if not shutil.which("trace_processor"):
            raise Skipped("the comparison needs trace_processor on the PATH")

        query = bench.scratch / "report.sql"
        query.write_text(REPORT_SQL)
        start = time.monotonic()
        answer = run("trace_processor", "-q", query, trace).stdout
        theirs = time.monotonic() - start
    expect_all_arrived(events, sum(map(int, re.findall(r"^\d+", answer, re.M))))
    yield Figure("faster than trace_processor by", theirs / ours, "x", at_least=10)


def report_json(bench: Bench) -> Figures:
    events = RING_EVENTS // 4
    with recorded(bench, "report.json", events) as trace:
        seconds = median(report_seconds(bench, trace, events) for _ in range(RUNS))
        yield Figure("report, JSON", trace.stat().st_size / MB / seconds, "MB/s", at_least=100)


def report_memory(bench: Bench) -> Figures:
    with recorded(bench, "sample.pftrace", BURST) as trace:
        spans_in_mb = BURST // 2 * MB // trace.stat().st_size
    peaks = []
    for size in 100, 1000:
        with recorded(bench, "large.pftrace", 2 * size * spans_in_mb) as trace:
            peaks.append(peak_memory(bench.build / "bin/tracectl", "report", trace) / 1024)
        yield Figure(f"report of {size} MB, resident", peaks[-1], "MiB")
    yield Figure("growth", peaks[1] / peaks[0], "x", at_most=1.1)


def library(bench: Bench) -> Figures:
    stripped = bench.scratch / "stripped.so"
    run("strip", "-o", stripped, bench.build / "lib/libtracedd.so")
    yield Figure("libtracedd.so, stripped", stripped.stat().st_size / 1024, "KiB", at_most=40)


def at_rest(label: str, daemon: Daemon) -> Figures:
    time.sleep(IDLE_S)
    before = sum(daemon.status("voluntary_ctxt_switches"))
    time.sleep(IDLE_S)
    wakeups = sum(daemon.status("voluntary_ctxt_switches")) - before
    yield Figure(f"{label}, resident", daemon.status("VmRSS")[0] / 1024, "MiB", at_most=4)
    yield Figure(f"{label}, wake-ups", wakeups / IDLE_S, "a second", at_most=0)


def idle(bench: Bench) -> Figures:
    with start_daemon(bench.build / "bin") as daemon:
        with start_worker(bench.build / "bench/shared") as worker:
            worker.time("span", BURST)
            yield from at_rest("new daemon", daemon)
            daemon.control("start")
            worker.time("span", BURST)
            daemon.receive(BURST)
            daemon.control("stop")
            daemon.control("clear")
            yield from at_rest("after a session", daemon)


def merlin(bench: Bench) -> Figures:
    tracectl, trace = bench.build / "bin/tracectl", bench.scratch / "heap.pftrace"
    collector = bench.build / "examples/collector"
    summary = run(tracectl, "record", "-o", trace, collector, str(COLLECTOR_REQUESTS)).stderr
    records = int(summary.split(" events")[0].split()[-1])
    expect_summary(summary, records)
    seconds = median(malloc_peer.wall_s(tracectl, "heap", trace)[0] for _ in range(RUNS))
    yield Figure("heap records in a file", trace.stat().st_size / records, "bytes each", at_most=12)
    yield Figure("Merlin analysis", records / seconds / 1e6, "M records/s", at_least=10)
    yield Figure("its peak memory", peak_memory(tracectl, "heap", trace) / 1024, "MiB")
    trace.unlink()


def against_heaptrack(bench: Bench, label: str, command: list[Word]) -> Figures:
    trace = bench.scratch / "malloc.pftrace"
    ways: list[list[Word]] = [[], [bench.build / "bin/tracectl", "record", "--heap", "-o", trace]]
    if shutil.which("heaptrack"):
        ways.append(["heaptrack", "-o", bench.scratch / "heaptrack"])
    runs = [[malloc_peer.wall_s(*way, *command) for way in ways] for _ in range(RUNS)]
    if not all(" allocations" in each[1][1] and ", 0 lost" in each[1][1] for each in runs):
        raise Failure(f"the recording is not whole: {runs[-1][1][1].strip()}")

    alone, ours, *peer = (median(seconds for seconds, _ in way) for way in zip(*runs))
    yield Figure(f"{label}, alone", alone, "s")
    yield Figure("--heap adds", ours - alone, "s")
    if not peer:
        raise Skipped("the comparison needs Debian's heaptrack")
    yield Figure("heaptrack adds", peer[0] - alone, "s")
    yield Figure("--heap against heaptrack", (ours - alone) / (peer[0] - alone), "x", at_most=0.5)


def malloc_loop(bench: Bench) -> Figures:
    command: list[Word] = [bench.build / "bench/malloc_loop", str(malloc_peer.LOOP_PAIRS)]
    yield from against_heaptrack(bench, "malloc loop at depth 10", command)


def malloc_in(program: str, bench: Bench) -> Figures:
    if not shutil.which(program, path=os.defpath):
        raise Skipped(f"it needs Debian's {program}")
    yield from against_heaptrack(bench, program, malloc_peer.REAL_PROGRAMS[program](bench.scratch))


ROWS: dict[str, Callable[[Bench], Figures]] = {
    "span": partial(event, "BEGIN and END", 1.15),
    "scope": partial(event, "SCOPE", 1.15, loop="scope"),
    "instant": partial(event, "INSTANT", 1.15, loop="instant"),
    "integers": partial(event, "with two integers", 1.5, loop="integers"),
    "string": partial(event, "with a 32-byte string", 2, loop="string"),
    "printf": partial(event, "with printf text", None, loop="printf"),
    "printf-libc": partial(event, "with text from vsnprintf()", None, loop="printf-libc"),
    "name": partial(event, "with a run-time name", None, loop="name"),
    "counter": partial(event, "COUNTER", 1.3, loop="counter"),
    "flow": partial(event, "with a flow", 1.3, loop="flow"),
    "async": partial(event, "ASYNC_BEGIN and ASYNC_END", 1.3, loop="async"),
    "complete": partial(event, "COMPLETE, given its times", None, loop="complete"),
    "heap": partial(event, "heap record", 1.5, loop="heap"),
    "off": off,
    "static": partial(event, "span, static library", 1.15, program="static"),
    "boottime": partial(event, "span, --clock boottime", None, clock="boottime"),
    "threads-4": partial(event, "span, 4 threads", 1.3, threads=4),
    "threads-8": partial(event, "span, 8 threads", 1.3, threads=8),
    "threads-64": partial(event, "span, 64 threads", 1.3, threads=64),
    "counter-64": partial(event, "COUNTER, 64 threads", 1.3, loop="counter", threads=64),
    "threads-2k": partial(event, "span, 2,000 threads", None, threads=2000),
    "lttng": lttng,
    "ring": ring,
    "file": to_file,
    "file-4": partial(threads_to_file, 4),
    "file-64": partial(threads_to_file, 64),
    "compressed": compressed,
    "dump": dump,
    "json": json_dump,
    "report": report,
    "report-json": report_json,
    "report-rss": report_memory,
    "merlin": merlin,
    "malloc": malloc_loop,
    "malloc-sql": partial(malloc_in, "sqlite3"),
    "malloc-git": partial(malloc_in, "git"),
    "malloc-py": partial(malloc_in, "python3"),
    "library": library,
    "idle": idle,
}
