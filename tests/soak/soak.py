"""Mixed load with random kills, freezes, dumps and session changes, on a daemon of its own.

A ring records from start to end, and a file is streamed for each round of a few seconds. After each
round both must account for what the programs counted themselves: emitted = kept + lost +
overwritten, give or take the one event that a killed thread was in the middle of. Every file must
import cleanly, and in the end the daemon's memory and descriptors must be where they began.
"""

import argparse
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE

from harness import Daemon, Failure, background, run, start_daemon, wait_until
from judge import Judge

ROUND_S = 4
PROGRAMS_MOST = 6
SUFFIXES = [".pftrace", ".pftrace", ".pftrace.gz", ".json", ".json.gz"]
CATEGORIES = ["*", "db", "work,db", "-net", "net,bulk", "nothing"]
SESSION_OPTIONS = [
    ["-b", "256K"],
    ["-b", "1M", "--cpu-time"],
    ["--mode", "startup", "-b", "128K"],
    ["--mode", "endless", "-b", "1M"],
    ["-b", "512K", "--min-duration", "1us"],
    ["-b", "512K", "--process", "bu*", "-t", "300ms"],
    ["-b", "512K", "--fold", "db"],
]
# The first part of the run touches the daemon's fixed buffers and fills its allocators' caches.
WARM_UP = 0.2
# Which pages stay partly in use varies.
MEMORY_SLACK_KIB = 1024


@dataclass
class Tally:
    """They differ by the events that were under way in killed threads."""

    started: int = 0
    finished: int = 0

    def add(self, started: int, finished: int) -> None:
        self.started += started
        self.finished += finished

    def unaccounted(self, accounted: int) -> int:
        return max(self.finished - accounted, accounted - self.started, 0)


def number_before(word: str, summary: str) -> int:
    found = re.search(rf"(\d+) {word}", summary)
    return int(found[1]) if found else 0


class Soak:
    def __init__(self, build: Path, scratch: Path, daemon: Daemon, cleanup: ExitStack) -> None:
        self.build, self.scratch, self.daemon = build, scratch, daemon
        self.judge = Judge(scratch)
        self.numbers = count()
        self.programs: dict["subprocess.Popen[bytes]", Path] = {}
        self.sessions: list[str] = []
        self.emitted, self.in_round = Tally(), Tally()
        self.done: Counter[str] = Counter()
        self.unaccounted = 0
        cleanup.callback(self.end_programs)

    def new_file(self, suffix: str = "") -> Path:
        return self.scratch / f"{next(self.numbers)}{suffix or random.choice(SUFFIXES)}"

    def spawn_busy(self, tally: Path, **variables: str) -> "subprocess.Popen[bytes]":
        threads, burst, pause_us = random.choice([(1, 10, 1000), (4, 50, 20000), (1, 5000, 500000)])
        arguments = map(str, (self.build / "tests/programs/busy", tally, threads, burst, pause_us))
        variables["TRACEDD_BUFFER"] = random.choice(["32K", "128K", "1M", "52M"])
        environment = os.environ | variables
        program = subprocess.Popen([*arguments], stdin=PIPE, stdout=PIPE, env=environment)
        assert program.stdout
        program.stdout.readline()
        return program

    def reap(self, program: "subprocess.Popen[bytes]", status: int) -> None:
        program.send_signal(signal.SIGCONT)
        program.communicate()
        tally = self.programs.pop(program)
        if program.returncode != status:
            raise Failure(f"a traced program ended with status {program.returncode}")
        for started, finished in struct.iter_unpack("QQ", tally.read_bytes()):
            self.in_round.add(started, finished)
        tally.unlink()

    def end_programs(self) -> None:
        for program in list(self.programs):
            self.reap(program, 0)

    def some_programs(self) -> list["subprocess.Popen[bytes]"]:
        return random.sample(list(self.programs), min(len(self.programs), 1))

    def write(self, *arguments: str) -> None:
        file = self.new_file()
        self.daemon.control(*arguments, "-o", file)
        self.judge.submit(file)

    # ---- The random steps ----

    def start_program(self) -> None:
        if len(self.programs) < PROGRAMS_MOST:
            tally = self.new_file(".tally")
            self.programs[self.spawn_busy(tally)] = tally

    def end_program(self) -> None:
        for program in self.some_programs():
            self.reap(program, 0)

    def kill_program(self) -> None:
        for program in self.some_programs():
            program.kill()
            self.reap(program, -signal.SIGKILL)

    def freeze_or_thaw_program(self) -> None:
        for program in self.some_programs():
            program.send_signal(random.choice([signal.SIGSTOP, signal.SIGCONT]))

    def run_brief_program(self) -> None:
        run(self.build / "tests/programs/puppet", "spans 10; thread 1; ticks 5; leave")
        self.in_round.add(25, 25)

    def freeze_daemon(self) -> None:
        os.kill(self.daemon.pid, signal.SIGSTOP)
        try:
            time.sleep(random.uniform(0, 0.1))
            random.choice([self.run_brief_program, self.start_program, self.kill_program])()
        finally:
            os.kill(self.daemon.pid, signal.SIGCONT)

    def dump(self) -> None:
        filters = ["", "--last 200ms", "-c work,db", "--min-duration 1us"]
        self.write("dump", "-s", "ring", *random.choice(filters).split())

    def kill_tracectl(self) -> None:
        command = random.choice(["dump -s ring -o -", "record -o -", "tail"]).split()
        with background(self.daemon.tracectl, *command, stdout=PIPE, stderr=DEVNULL) as tracectl:
            time.sleep(random.uniform(0, 0.05))
            tracectl.kill()

    def change_sessions(self) -> None:
        if len(self.sessions) < random.randint(1, 3):
            self.sessions.append(f"s{next(self.numbers)}")
            options = "-c", random.choice(CATEGORIES), *random.choice(SESSION_OPTIONS)
            self.daemon.control("start", "-s", self.sessions[-1], *options)
        elif random.random() < 0.3:
            self.end_session()
        else:
            # Refused if it has stopped by itself.
            with suppress(Failure):
                self.daemon.control("set", "-s", self.sessions[0], "-c", random.choice(CATEGORIES))

    def end_session(self) -> None:
        name = self.sessions.pop(0)
        self.write("stop", "-s", name)
        self.daemon.control("clear", "-s", name)

    def kill_another_daemon(self) -> None:
        """The main one must live, for its memory to mean anything."""
        folder, file = self.scratch / "doomed", self.new_file(".pftrace")
        tally = self.new_file(".tally")
        environment = os.environ | {"TRACEDD_DIR": str(folder)}
        program = self.spawn_busy(tally, TRACEDD_DIR=str(folder))
        with background(self.build / "bin/tracedd", env=environment, stderr=PIPE) as doomed:
            assert doomed.stderr
            doomed.stderr.readline()  # it says that it listens
            run(self.daemon.tracectl, "start", "-o", file, env=environment)
            time.sleep(random.uniform(0.1, 0.3))
            doomed.kill()
        program.communicate()
        tally.unlink()
        if program.returncode != 0:
            raise Failure(f"a program ended with status {program.returncode} after its daemon")
        self.judge.submit(file)

    def steps(self) -> dict[Callable[[], None], float]:
        return {
            self.start_program: 12,
            self.end_program: 2,
            self.kill_program: 5,
            self.freeze_or_thaw_program: 5,
            self.run_brief_program: 5,
            self.freeze_daemon: 3,
            self.dump: 0.7,
            self.kill_tracectl: 2,
            self.change_sessions: 4,
            self.kill_another_daemon: 0.2,
        }

    # ---- The rounds ----

    def check(self, what: str, tally: Tally, accounted: int) -> None:
        if tally.unaccounted(accounted):
            print(f"{what} accounts for {accounted} events, but the programs say {tally}")
        self.unaccounted += tally.unaccounted(accounted)

    def round(self, veteran: "subprocess.Popen[str]") -> None:
        """The veteran lives through all rounds; every other program ends with its own."""
        assert veteran.stdout
        file, end = self.new_file(), time.monotonic() + ROUND_S
        steps, weights = zip(*self.steps().items())
        before = sum(self.daemon.counts())
        self.in_round = Tally()
        self.daemon.control("start", "-s", "stream", "-o", file)
        while time.monotonic() < end:
            step = random.choices(steps, weights)[0]
            step()
            self.done[step.__name__.replace("_", " ")] += 1
            print("spans 20", file=veteran.stdin, flush=True)
            veteran.stdout.readline()
            self.in_round.add(40, 40)
            time.sleep(random.uniform(0, 0.03))
        self.end_programs()

        summary = self.daemon.control("stop", "-s", "stream")
        kept, lost = number_before("events", summary), number_before("lost", summary)
        self.check(file.name, self.in_round, kept + lost)
        self.check("the ring", self.in_round, sum(self.daemon.counts()) - before)
        self.emitted.add(self.in_round.started, self.in_round.finished)
        self.judge.submit(file, lost)

    def run_for(self, seconds: float) -> int:
        """Returns how many events were lost."""
        end = time.monotonic() + seconds
        self.daemon.control("start", "-s", "ring", "-b", "1M")
        with background(self.build / "tests/programs/puppet", stdin=PIPE, stdout=PIPE) as veteran:
            while time.monotonic() < end:
                self.round(veteran)
        while self.sessions:
            self.end_session()
        lost = self.daemon.counts()[1]
        self.write("stop", "-s", "ring")
        self.daemon.control("clear", "-s", "ring")
        return lost


def at_rest(daemon: Daemon) -> tuple[int, int]:
    """Its anonymous and shared memory in KiB, and its descriptors. Its code comes and goes."""
    wait_until(lambda: '"sessions":[]' in run(daemon.tracectl, "status", "--json").stdout, "rest")
    time.sleep(0.5)
    memory = daemon.status("RssAnon")[0] + daemon.status("RssShmem")[0]
    return memory, len(os.listdir(f"/proc/{daemon.pid}/fd"))


def soak(build: Path, scratch: Path, seconds: float) -> bool:
    with start_daemon(build / "bin") as daemon, ExitStack() as cleanup:
        # The first output sets up io_uring, which stays.
        daemon.control("start", "-o", os.devnull)
        daemon.control("stop")
        new_memory, descriptors = at_rest(daemon)
        load = Soak(build, scratch, daemon, cleanup)
        lost = load.run_for(seconds * WARM_UP)
        memory = at_rest(daemon)[0]
        lost += load.run_for(seconds * (1 - WARM_UP))
        last_memory, last_descriptors = at_rest(daemon)

    problems, emitted = load.judge.problems(), load.emitted
    for problem in problems:
        print(problem)
    print("steps:       " + ", ".join(f"{name} {n}" for name, n in sorted(load.done.items())))
    print(f"events:      {emitted.finished} emitted, of which {lost} were reported lost;", end=" ")
    print(f"{emitted.started - emitted.finished} more were under way in killed threads")
    print(f"unaccounted: {load.unaccounted}")
    print(f"files:       {len(load.judge.verdicts)}, of which {len(problems)} are invalid")
    print(f"memory:      {new_memory} KiB new, {memory} warmed up, {last_memory} at the end")
    print(f"descriptors: {descriptors} before, {last_descriptors} after")
    leaked = last_memory > memory + MEMORY_SLACK_KIB or last_descriptors != descriptors
    return not (load.unaccounted or problems or leaked)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build", help="make's BUILD folder")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    if not shutil.which("trace_processor"):
        parser.error("Perfetto's trace_processor judges the files; put it on the PATH")

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    random.seed(arguments.seed)
    scratch = Path(tempfile.mkdtemp(prefix="tracedd-soak."))
    os.environ["TRACEDD_DIR"] = f"{scratch}/run"
    os.environ.pop("TRACEDD_WAIT_MS", None)
    print(f"Soaking for {arguments.seconds:g} s with SOAK_SEED={arguments.seed}", flush=True)
    try:
        passed = soak(arguments.build.resolve(), scratch, arguments.seconds)
    except Failure as error:
        print(error)
        passed = False
    if passed:
        shutil.rmtree(scratch)
    print("Passed." if passed else f"FAILED. The files are in {scratch}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
