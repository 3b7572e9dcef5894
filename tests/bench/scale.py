"""The rows for the daemon under work as programs have it: varied, large, and from many at once."""

import re
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE

from harness import Failure, Word, background, expect_summary, process_cpu_ns, start_daemon
from harness import start_worker, wait_until
from rows import BURST, LONG_RUN, RUNS, Bench, Figure, Figures, against_floor, floor_ns

M = 1 << 20
TRIES = 3
PLAIN_LOOPS = "spans", "instants", "counters", "flows", "async"
OTHER_LOOPS = "arguments", "contexts", "fibers", "new-fibers", "sites", "names", "counter-names"
SESSIONS = 8
QUEUE_MIB = 12  # that waits for the encoder at most, and which a short run may never fill
LARGE_RING_EVENTS = 160 * M  # of 8 bytes, so it wraps
STREAM_EVENTS_PER_GB = 74 * M


@dataclass
class Work:
    loop: str
    events: int
    threads: int = 1
    processes: int = 1
    region: str = ""


@dataclass
class Cost:
    """The daemon's."""

    floor_ns: float
    ns: float  # per event
    peak_mib: float


def daemon_of(tracectl: int) -> int:
    def candidates() -> list[str]:
        children = Path(f"/proc/{tracectl}/task/{tracectl}/children").read_text().split()
        return [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "tracedd\n"]

    wait_until(lambda: bool(candidates()), "the private daemon")
    return int(candidates()[0])


def own_memory_mib(pid: int) -> float:
    """Without the programs' regions. 0 once it has exited."""
    found = re.search(r"^RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    return int(found[1]) / 1024 if found else 0


def record(bench: Bench, work: Work, kind: str = "perfetto", to_file: bool = True) -> Cost:
    each = work.events // work.threads // work.processes // 4 * 4
    events = each * work.threads * work.processes
    program = shlex.quote(str(bench.build / "bench/scale"))
    script = f"echo {work.loop} {each} | {program} {work.threads} >/dev/null &\n" * work.processes
    if work.region:
        script = f"export TRACEDD_BUFFER={work.region}\n{script}"
    trace = bench.scratch / "work.trace"
    command: list[Word] = [bench.build / "bin/tracectl", "record", "--format", kind]
    command += ["-o", trace if to_file else "-", "sh", "-c", f"read go\n{script}wait"]
    floor, cpu, peak = floor_ns(bench), 0, 0.0

    with background(*command, stdin=PIPE, stdout=DEVNULL, stderr=PIPE) as process:
        daemon = daemon_of(process.pid)
        print(file=process.stdin, flush=True)
        with suppress(OSError):
            while process.poll() is None:
                cpu, peak = process_cpu_ns(daemon), max(peak, own_memory_mib(daemon))
                time.sleep(0.002)
        expect_summary(process.communicate()[1], events)
    trace.unlink(missing_ok=True)
    return Cost(floor, cpu / events, peak)


def typical(bench: Bench, work: Work, kind: str = "perfetto") -> list[tuple[float, float]]:
    costs = [record(bench, work, kind) for _ in range(TRIES)]
    return [(cost.floor_ns, cost.ns) for cost in costs]


def kinds(bench: Bench) -> Figures:
    for loop in PLAIN_LOOPS:
        yield against_floor(f"{loop}, 64 threads", typical(bench, Work(loop, 8 * M, 64)), 3)


def varied(bench: Bench) -> Figures:
    for loop in OTHER_LOOPS:
        yield against_floor(loop, typical(bench, Work(loop, 2 * M, 8)))


def as_json(bench: Bench) -> Figures:
    for loop in PLAIN_LOOPS + OTHER_LOOPS:
        yield against_floor(loop, typical(bench, Work(loop, M // 2, 8), "json"))


def crowds(bench: Bench) -> Figures:
    for label, threads, processes in (
        ("1 thread", 1, 1),
        ("8 threads", 8, 1),
        ("2,000 threads", 2000, 1),
        ("200 processes", 1, 200),
    ):
        work = Work("spans", LONG_RUN, threads, processes)
        yield against_floor(f"spans, {label}", typical(bench, work))


def sessions(bench: Bench) -> Figures:
    def session_options(way: str, number: int) -> list[Word]:
        return ["-o", bench.scratch / f"{number}.pftrace"] if way == "files" else ["-b", "16M"]

    for way in "rings", "files":
        with start_daemon(bench.build / "bin") as daemon:
            for number in range(SESSIONS):
                daemon.control("start", "-s", str(number), *session_options(way, number))
            with start_worker(bench.build / "bench/scale") as worker:
                floor, before = floor_ns(bench), daemon.cpu_ns()
                for _ in range(8):
                    worker.time("spans", BURST)
                    daemon.receive(worker.emitted)
                for number in range(SESSIONS):
                    summary = daemon.control("stop", "-s", str(number))
                    if way == "files":
                        expect_summary(summary, worker.emitted)
                        (bench.scratch / f"{number}.pftrace").unlink()
                cost = (daemon.cpu_ns() - before) / worker.emitted
        yield against_floor(f"spans, {SESSIONS} {way} at once", [(floor, cost)])


def busy_dump(bench: Bench) -> Figures:
    """Fails if an event is lost."""
    trace, pairs = bench.scratch / "dump.pftrace", []
    with bench.session(program="scale") as (daemon, worker):
        for _ in range(LONG_RUN // BURST):
            worker.time("spans", BURST)
            daemon.receive(worker.emitted)
        for _ in range(RUNS):
            floor, before = worker.time("floor", BURST), daemon.cpu_ns()
            with background(daemon.tracectl, "dump", "-o", trace, stderr=PIPE) as dump:
                while dump.poll() is None:
                    worker.time("spans", BURST)
                summary = dump.communicate()[1]
            cpu = daemon.cpu_ns() - before
            dumped = re.search(r"(\d+) events", summary)
            if not dumped:
                raise Failure(summary.strip())
            pairs.append((floor, cpu / int(dumped[1])))
            daemon.receive(worker.emitted)
            trace.unlink()
    yield against_floor("dump and the drains meanwhile", pairs)


def tenfold(label: str, small: Cost, large: Cost) -> Figures:
    yield Figure(f"{label}, time per event", large.ns / small.ns, "x", large.ns, at_most=1.3)
    # Each thread interns the sites that it has used, and only in the longer run are those all.
    most = None if label == "sites" else round(small.peak_mib + QUEUE_MIB)
    yield Figure(f"{label}, memory", large.peak_mib, "MiB", at_most=most)


def growth(kind: str, bench: Bench) -> Figures:
    """With a region that both sizes fill, since the daemon holds up to one at the end."""
    for loop in PLAIN_LOOPS + OTHER_LOOPS:
        works = (Work(loop, n * M, 8, region="4M") for n in (4, 40))
        yield from tenfold(loop, *(record(bench, work, kind, to_file=False) for work in works))


def long_stream(bench: Bench) -> Figures:
    works = (Work("spans", n * STREAM_EVENTS_PER_GB, region="4M") for n in (1, 10))
    yield from tenfold("10 GB against 1", *(record(bench, work, to_file=False) for work in works))


def large_ring(bench: Bench) -> Figures:
    with bench.session("-b", "1G") as (daemon, worker):
        for label in "first round", "second round":
            floor, before = worker.time("floor", BURST), daemon.cpu_ns()
            lost_before = daemon.counts()[1]
            worker.time("span", LARGE_RING_EVENTS)
            wait_until(lambda: sum(daemon.counts()) == worker.emitted, "the events to be counted")
            cost = (daemon.cpu_ns() - before) / LARGE_RING_EVENTS
            yield against_floor(f"1G ring, {label}", [(floor, cost)])
            yield Figure("  lost", daemon.counts()[1] - lost_before, "events", at_most=0)
        yield Figure("memory", own_memory_mib(daemon.pid), "MiB", at_most=1100)

        before = daemon.cpu_ns()
        with background(daemon.tracectl, "dump", "-o", "-", stdout=DEVNULL, stderr=PIPE) as dump:
            dumped = int(re.findall(r"(\d+) events", dump.communicate()[1])[0])
        yield against_floor("its dump", [(floor, (daemon.cpu_ns() - before) / dumped)], 2)


SCALE_ROWS: dict[str, Callable[[Bench], Figures]] = {
    "kinds": kinds,
    "varied": varied,
    "varied-json": as_json,
    "crowds": crowds,
    "sessions": sessions,
    "dump-busy": busy_dump,
}
# Measured only when named.
LARGE_ROWS: dict[str, Callable[[Bench], Figures]] = {
    "growth": partial(growth, "perfetto"),
    "growth-json": partial(growth, "json"),
    "stream-10g": long_stream,
    "ring-1g": large_ring,
}
