"""The processes that the benchmark runs, each in a scratch folder and stopped afterwards."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

Word = Union[str, Path]
PATIENCE_S = 60


class Failure(Exception):
    """A measurement that cannot be trusted."""


def run(*command: Word, **options: Any) -> "subprocess.CompletedProcess[str]":
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)
    if result.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))} failed: {result.stderr.strip()}")
    return result


@contextmanager
def background(*command: Word, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def peak_memory(*command: Word) -> int:
    """In KiB. getrusage() here would include what this process had when it forked."""
    result = run("time", "-f", "%M", *command, stdout=subprocess.DEVNULL)
    return int(result.stderr.split()[-1])


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.002)


def expect_all_arrived(emitted: int, arrived: int, lost: int = 0) -> None:
    if arrived != emitted or lost:
        raise Failure(f"of {emitted} events {arrived} arrived and {lost} were reported lost")


def expect_summary(summary: str, emitted: int) -> None:
    """Checks the line with which tracectl ends."""
    events, lost = (re.search(rf"(\d+) {word}", summary) for word in ("events", "lost"))
    if not events or not lost:
        raise Failure(f"tracectl gave no counts: {summary.strip()}")
    expect_all_arrived(emitted, int(events[1]), int(lost[1]))


def process_cpu_ns(pid: int) -> int:
    """With its io_uring workers. The id is clock_getcpuclockid()'s."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def thread_numbers(pid: int, field: str) -> list[int]:
    """From each thread's status in /proc. `field` is a regular expression."""
    files = Path(f"/proc/{pid}/task").glob("*/status")
    pattern = rf"^{field}:\s*(\d+)"
    return [int(n) for file in files for n in re.findall(pattern, file.read_text(), re.M)]


@dataclass
class Worker:
    """Drives worker.c."""

    process: "subprocess.Popen[str]"
    threads: int
    emitted: int = 0

    def answer(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise Failure(f"the worker ended with status {self.process.wait()}")
        return line

    def time(self, loop: str, events: int) -> float:
        """Shares the events among the threads, and returns their CPU ns per event."""
        each = events // self.threads // 2 * 2
        events = each * self.threads
        print(loop, each, file=self.process.stdin, flush=True)
        if loop != "floor":
            self.emitted += events
        return int(self.answer()) / max(events, 1)

    def cpu_ns(self) -> int:
        return process_cpu_ns(self.process.pid)


@contextmanager
def start_worker(
    program: Path, threads: int = 1, launcher: Sequence[Word] = (), **options: Any
) -> Iterator[Worker]:
    command, pipe = (*launcher, program, str(threads)), subprocess.PIPE
    with background(*command, stdin=pipe, stdout=pipe, **options) as process:
        worker = Worker(process, threads)
        worker.answer()
        yield worker


@dataclass
class Daemon:
    pid: int
    tracectl: Path

    def control(self, *arguments: Word) -> str:
        """Runs tracectl and returns its summary."""
        return run(self.tracectl, *arguments).stderr

    def cpu_ns(self) -> int:
        return process_cpu_ns(self.pid)

    def counts(self) -> tuple[int, int]:
        """The events that reached the session, and those that were lost."""
        session = json.loads(run(self.tracectl, "status", "--json").stdout)["sessions"][0]
        return session["events"] + session["overwritten"], session["lost"]

    def receive(self, emitted: int) -> None:
        """Returns once the session has had exactly that many events, or fails."""
        wait_until(lambda: sum(self.counts()) >= emitted, f"{emitted} events to arrive")
        expect_all_arrived(emitted, *self.counts())

    def status(self, field: str) -> list[int]:
        return thread_numbers(self.pid, field)


@contextmanager
def start_daemon(programs: Path, *arguments: str) -> Iterator[Daemon]:
    ready, tell = os.pipe()
    command = [str(programs / "tracedd"), "--ready-fd", str(tell), *arguments]
    # A session of its own gives it its own share of the CPUs, as a service has.
    options = {"pass_fds": [tell], "stderr": subprocess.PIPE, "start_new_session": True}
    with background(*command, **options) as child:
        os.close(tell)
        with open(ready, "rb") as pipe:
            if not pipe.read(1):
                raise Failure(f"tracedd did not start: {child.communicate()[1].strip()}")
        yield Daemon(child.pid, programs / "tracectl")
