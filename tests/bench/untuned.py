"""The rows for the traced program outside a tight loop: single events, and many of everything."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median
from subprocess import PIPE

from harness import Daemon, Worker, background, start_daemon, start_worker
from overhead import STARTS, elapsed_ms
from rows import BURST, ROUNDS, RUNS, Bench, Figure, Figures, against_floor, burst, event
from rows import floor_ns

THIN_EVENTS = 301
BRIEF_EVENTS = 200  # see brief.c
SITES = 50_000  # see plain_loops.c
SITE_BATCHES = 10
CHURNED_THREADS = 500
MEDIAN, TAIL, WORST = range(3)


@contextmanager
def recording(bench: Bench) -> Iterator[Daemon]:
    with start_daemon(bench.build / "bin") as daemon:
        daemon.control("start")
        yield daemon


def singles(bench: Bench, way: str, events: int, bursts: int) -> list[list[float]]:
    """The answers of a new single.c, in a new session."""
    answers = []
    command = bench.build / "bench/single", way, str(events)
    with recording(bench) as daemon, background(*command, stdin=PIPE, stdout=PIPE) as process:
        worker = Worker(process, 1)
        worker.answer()
        for done in range(1, bursts + 1):
            print(file=process.stdin, flush=True)
            answers.append([float(word) for word in worker.answer().split()])
            daemon.receive(done * events)
    return answers


def latency(bench: Bench) -> Figures:
    runs = []
    for _ in range(RUNS):
        runs.append((floor_ns(bench), singles(bench, "tight", BURST, 3)))

    for label, index in ("fresh pages", 0), ("used pages", -1):
        answers = [(floor, bursts[index][3:]) for floor, bursts in runs]
        yield against_floor(f"{label}, p99.9", [(f, ns[TAIL]) for f, ns in answers], 10)
        yield Figure(f"{label}, worst", median(ns[WORST] for _, ns in answers) / 1e3, "us")
    yield Figure("the floor's own worst", median(b[0][WORST] for _, b in runs) / 1e3, "us")


def thin(bench: Bench) -> Figures:
    answer = singles(bench, "thin", THIN_EVENTS, 1)[0]
    yield Figure("cold caches, floor", answer[MEDIAN], "ns")
    yield Figure("cold caches, event", answer[3 + MEDIAN], "ns")


def brief(bench: Bench) -> Figures:
    linked, without = bench.build / "bench/brief", bench.build / "bench/brief-without"
    with recording(bench) as daemon:
        added = median(elapsed_ms(linked) - elapsed_ms(without) for _ in range(STARTS))
        daemon.receive(STARTS * BRIEF_EVENTS)
    yield Figure("added to a 1 ms program", added, "ms")


def sites(bench: Bench) -> Figures:
    with bench.session(program="plain") as (daemon, worker):
        worker.time("prepare", 0)
        firsts = [worker.time("sites", SITES // SITE_BATCHES) for _ in range(SITE_BATCHES)]
        pairs = [burst(daemon, worker, "sites") for _ in range(ROUNDS)]
    yield Figure("a site's first event", median(firsts) / 1e3, "us")
    growth = median(firsts[-3:]) / median(firsts[:3])
    yield Figure("last 15,000 against first", growth, "x", at_most=1.2)
    yield against_floor(f"{SITES:,} sites in turn", pairs)


def names(bench: Bench) -> Figures:
    with bench.session(program="plain") as (daemon, worker):
        worker.time("prepare", 0)
        pairs = [burst(daemon, worker, "names") for _ in range(RUNS + 1)][1:]
    yield against_floor("a million run-time names", pairs)


def churn(bench: Bench) -> Figures:
    def per_thread_us(worker: Worker) -> float:
        before = worker.cpu_ns()
        worker.time("churn", 2 * CHURNED_THREADS)
        return (worker.cpu_ns() - before) / CHURNED_THREADS / 1e3

    no_daemon = {**os.environ, "TRACEDD_DIR": str(bench.scratch / "nowhere")}
    with bench.session(program="plain") as (daemon, traced):
        with start_worker(bench.build / "bench/plain", env=no_daemon) as untraced:
            pairs = [(per_thread_us(untraced), per_thread_us(traced)) for _ in range(ROUNDS)]
        daemon.receive(traced.emitted)
    yield Figure("a thread's life, untraced", median(off for off, _ in pairs), "us")
    yield Figure("what its one span adds", median(on - off for off, on in pairs), "us")


UNTUNED_ROWS: dict[str, Callable[[Bench], Figures]] = {
    "cxx": partial(event, "SCOPE in C++", 1.15, loop="scope", program="cxx"),
    "cxx-string": partial(event, "with a 32-byte std::string", 2, loop="string", program="cxx"),
    "cxx-view": partial(event, "with such a string_view", 2, loop="view", program="cxx"),
    "plain": partial(event, "tracedd_emit(), span", 1.3, program="plain"),
    "plain-args": partial(event, "with two keys to copy", None, loop="integers", program="plain"),
    "context": partial(event, "span in a new context", None, loop="contexts", program="plain"),
    "latency": latency,
    "thin": thin,
    "brief": brief,
    "sites": sites,
    "names": names,
    "churn": churn,
}
