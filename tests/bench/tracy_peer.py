"""The row that compares the traced process with one that has Tracy's client."""

import os
import subprocess
import sys
from collections.abc import Callable
from statistics import median

from harness import Worker, expect_all_arrived, start_worker, wait_until
from rows import BURST, ROUNDS, Bench, Figure, Figures, Skipped, against_floor

# Without them it would listen on every address, and sample the machine, which tracedd does not.
SETTINGS = {"TRACY_ONLY_LOCALHOST": "1", "TRACY_ONLY_IPV4": "1", "TRACY_NO_SYS_TRACE": "1"}


def costs(worker: Worker, receive: Callable[[int], None]) -> tuple[float, float]:
    """Per event: of the thread, and of the whole process until the last event has arrived."""
    before = worker.cpu_ns()
    thread = worker.time("span", BURST)
    receive(worker.emitted)
    return thread, (worker.cpu_ns() - before) / BURST


def tracy(bench: Bench) -> Figures:
    program, reader = bench.build / "bench/tracy", bench.build / "bench/tracy_reader"
    if not program.exists() or not reader.exists():
        raise Skipped("it needs liblz4-dev, and Tracy's client under TRACY_PREFIX")
    if subprocess.run(["unshare", "--user", "--net", "true"], capture_output=True).returncode:
        raise Skipped("it needs a network namespace, to keep Tracy's client off the network")
    count = bench.scratch / "tracy-count"
    count.write_bytes(b"")

    def arrived() -> int:
        return int.from_bytes(count.read_bytes(), sys.byteorder)

    def receive(emitted: int) -> None:
        wait_until(lambda: arrived() >= emitted, f"{emitted} events to arrive from Tracy")
        expect_all_arrived(emitted, arrived())

    environment = {name: value for name, value in os.environ.items() if "TRACY_" not in name}
    starting = start_worker(program, launcher=[reader, count], env=environment | SETTINGS)
    with bench.session() as (daemon, worker), starting as peer:
        rounds = [
            (worker.time("floor", BURST), costs(worker, daemon.receive), costs(peer, receive))
            for _ in range(ROUNDS + 1)
        ][1:]

    for index, part, at_most in (0, "thread", None), (1, "process", 0.6):
        yield against_floor(f"Tracy, traced {part}", [(f, t[index]) for f, _, t in rounds])
        ratio = median(ours[index] / theirs[index] for _, ours, theirs in rounds)
        yield Figure("  tracedd against that", ratio, "x", at_most=at_most)


TRACY_ROWS: dict[str, Callable[[Bench], Figures]] = {"tracy": tracy}
