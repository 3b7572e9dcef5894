"""`record --functions`, beside uftrace."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable
from statistics import median

from harness import Word, Worker, background, expect_all_arrived, expect_summary, run
from rows import BURST, LONG_RUN, ROUNDS, RUNS, Bench, Figure, Figures, Skipped, against_floor


def call_costs(bench: Bench, *options: str) -> list[tuple[float, float]]:
    """The floor and the thread's cost of a call, under `tracectl record` with these options."""
    trace, pipe = bench.scratch / "calls.pftrace", subprocess.PIPE
    command: list[Word] = [bench.build / "bin/tracectl", "record", "-o", trace, *options]
    command += [bench.build / "bench/functions", "1"]
    with background(*command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        worker = Worker(process, 1)
        worker.answer()
        worker.time("calls", BURST)
        pairs = [
            (worker.time("floor", BURST), 2 * worker.time("calls", BURST)) for _ in range(ROUNDS)
        ]
        summary = process.communicate()[1]
    expect_summary(summary, worker.emitted if options == ("--functions",) else 0)
    trace.unlink()
    return pairs


def call(bench: Bench) -> Figures:
    yield against_floor("a recorded call", call_costs(bench, "--functions"), 2.5)
    yield against_floor("one that --only leaves out", call_costs(bench, "--functions", "--only=x"))
    yield against_floor("one with libc's empty hooks", call_costs(bench))


def wall_s(bench: Bench, *recorder: Word) -> tuple[float, str]:
    start = time.monotonic()
    result = run(*recorder, bench.build / "bench/functions", "1", input=f"calls {LONG_RUN}\n")
    return time.monotonic() - start, result.stderr


def record_ours(bench: Bench) -> tuple[float, int]:
    trace = bench.scratch / "calls.pftrace"
    tracectl = bench.build / "bin/tracectl"
    seconds, summary = wall_s(bench, tracectl, "record", "--functions", "-o", trace)
    expect_summary(summary, LONG_RUN)
    size = trace.stat().st_size
    trace.unlink()
    return seconds, size


def record_uftrace(bench: Bench) -> float:
    data = bench.scratch / "uftrace.data"
    seconds = wall_s(bench, "uftrace", "record", "--no-libcall", "--no-event", "-d", data)[0]
    report = run("uftrace", "report", "-f", "call", "-d", data).stdout
    expect_all_arrived(LONG_RUN, 2 * sum(map(int, re.findall(r"^\s*(\d+) ", report, re.M))))
    shutil.rmtree(data)
    return seconds


def recording(bench: Bench) -> Figures:
    calls = LONG_RUN // 2
    yield Figure("in the file", record_ours(bench)[1] / calls, "bytes/call", at_most=28)
    if not shutil.which("uftrace"):
        raise Skipped("uftrace is not installed")

    pairs = [(record_ours(bench)[0], record_uftrace(bench)) for _ in range(RUNS)]
    for name, seconds in zip(("tracectl", "uftrace"), zip(*pairs)):
        yield Figure(f"{name}, start to exit", median(seconds) * 1e9 / calls, "ns/call")
    ratio = median(ours / theirs for ours, theirs in pairs)
    yield Figure("tracectl against uftrace", ratio, "x", at_most=0.5)


FUNCTION_ROWS: dict[str, Callable[[Bench], Figures]] = {"call": call, "call-file": recording}
