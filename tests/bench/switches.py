"""What --sched costs for each context switch."""

import json
import os
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from harness import Daemon, Failure, Worker, run, start_daemon, start_worker, thread_numbers
from rows import RUNS, Bench, Figure, Figures, Skipped

YIELDS = 100_000


def yield_often(worker: Worker) -> tuple[int, float]:
    """How many switches the kernel counted, and the threads' CPU time for each."""

    def so_far() -> int:
        return sum(thread_numbers(worker.process.pid, "(?:non)?voluntary_ctxt_switches"))

    before = so_far()
    cpu_ns = worker.time("yields", YIELDS) * YIELDS
    switches = so_far() - before
    return switches, cpu_ns / switches


def one_round(bench: Bench, daemon: Daemon, worker: Worker) -> list[float]:
    trace = bench.scratch / "switches.pftrace"
    daemon.control("start", "-o", "/dev/null")
    alone_ns = yield_often(worker)[1]
    daemon.control("stop")

    start = time.monotonic()
    daemon.control("start", "--sched")
    start_ms = (time.monotonic() - start) * 1e3
    cpu_at_start = daemon.cpu_ns()
    switches, watched_ns = yield_often(worker)
    daemon.control("stop")
    cpu_at_stop = daemon.cpu_ns()
    daemon.control("dump", "-o", trace)
    dump_ns = daemon.cpu_ns() - cpu_at_stop

    session = json.loads(run(daemon.tracectl, "status", "--json").stdout)["sessions"][0]
    kept, lost = session["sched"]["switches"], session["sched"]["lost"]
    if not lost and kept < switches - worker.threads:
        raise Failure(f"of {switches} switches {kept} arrived, and none was reported lost")
    daemon.control("clear")
    totals = cpu_at_stop - cpu_at_start, dump_ns, session["bytes"], trace.stat().st_size
    trace.unlink()
    return [alone_ns, watched_ns - alone_ns, *(total / kept for total in totals), lost, start_ms]


def switch(threads: int, bench: Bench) -> Figures:
    try:
        run(bench.build / "bin/tracectl", "record", "--sched", "-o", "/dev/null", "true")
    except Failure as refusal:
        raise Skipped(refusal) from None

    one_cpu = "taskset", "-c", str(max(os.sched_getaffinity(0)))
    with (
        start_daemon(bench.build / "bin") as daemon,
        start_worker(bench.build / "bench/plain", threads, one_cpu) as worker,
    ):
        rounds = [one_round(bench, daemon, worker) for _ in range(RUNS)]
    alone, added, ring, dump, memory, size, lost, start_ms = zip(*rounds)
    yield Figure(f"a switch among {threads} threads", median(alone), "ns")
    yield Figure("--sched adds, in the program", median(added), "ns/switch")
    yield Figure("daemon, into a ring", median(ring), "ns/switch")
    yield Figure("daemon, dumping that", median(dump), "ns/switch")
    yield Figure("in the ring", median(memory), "bytes/switch")
    yield Figure("in the file", median(size), "bytes/switch")
    yield Figure("kernel's records lost", sum(lost), "", at_most=0)
    yield Figure("tracectl start --sched", median(start_ms), "ms")


SWITCH_ROWS: dict[str, Callable[[Bench], Figures]] = {
    "sched": partial(switch, 2),
    "sched-2k": partial(switch, 2000),
}
