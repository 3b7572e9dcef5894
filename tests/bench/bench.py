"""Measures tracedd against its targets. A missed target is shown; a missing event fails the run."""

import argparse
import os
import signal
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Optional

from compiling import COMPILING_ROWS
from functions import FUNCTION_ROWS
from harness import Failure
from overhead import OVERHEAD_ROWS
from reading import READING_ROWS
from rows import ROUNDS, RUNS, Bench, Figure, Skipped
from rows import ROWS as EVENT_ROWS
from switches import SWITCH_ROWS
from scale import LARGE_ROWS, SCALE_ROWS
from tracy_peer import TRACY_ROWS
from untuned import UNTUNED_ROWS
from watching import WATCHING_ROWS

ROWS = EVENT_ROWS | WATCHING_ROWS | FUNCTION_ROWS | SWITCH_ROWS | OVERHEAD_ROWS
ROWS |= UNTUNED_ROWS | SCALE_ROWS | TRACY_ROWS | COMPILING_ROWS | LARGE_ROWS
ROWS |= READING_ROWS
LINE = "{:<12}{:<31}{:>9}{:>7}{:>8} {:<12}{:<9}{}"


def nanoseconds(value: Optional[float]) -> str:
    return "" if value is None else f"{value:.2f}"


def judge(figure: Figure) -> tuple[str, str]:
    if figure.at_most is not None:
        target, met = f"<= {figure.at_most:g}", figure.value <= figure.at_most
    elif figure.at_least is not None:
        target, met = f">= {figure.at_least:g}", figure.value >= figure.at_least
    else:
        return "", ""
    return target, "met" if met else "MISSED"


def show(*cells: str) -> None:
    print(LINE.format(*cells).rstrip(), flush=True)


def measure(name: str, bench: Bench) -> bool:
    try:
        for figure in ROWS[name](bench):
            times = nanoseconds(figure.ns), nanoseconds(figure.floor_ns)
            show(name, figure.label, *times, f"{figure.value:.2f}", figure.unit, *judge(figure))
    except Skipped as reason:
        print(f"{name:<12}skipped: {reason}", flush=True)
    except (Failure, OSError) as error:
        print(f"{name:<12}FAILED: {error}", flush=True)
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Rows: " + " ".join(ROWS))
    parser.add_argument("--build", type=Path, default="build", help="make's BUILD folder")
    usual = [name for name in ROWS if name not in LARGE_ROWS]
    parser.add_argument(
        "rows", nargs="*", default=usual, help="names or globs (default: all but the largest)"
    )
    arguments = parser.parse_args()
    for pattern in arguments.rows:
        if not any(fnmatchcase(name, pattern) for name in ROWS):
            parser.error(f"no row matches '{pattern}'; the rows are: {' '.join(ROWS)}")
    names = [name for name in ROWS if any(fnmatchcase(name, p) for p in arguments.rows)]

    # Leaving by an exception stops the daemons and removes their files.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: sys.exit(128 + number))

    print(f"CPU time per event: the median of {ROUNDS} bursts, or of {RUNS} whole recordings,")
    print("each straight after the floor (read the cycle counter and store it).\n")
    show("row", "", "ns/event", "floor", "result", "", "target", "")
    with tempfile.TemporaryDirectory(prefix="tracedd-bench.") as scratch:
        os.environ.pop("TRACEDD_BUFFER", None)
        os.environ.update(TRACEDD_DIR=f"{scratch}/run", TRACEDD_WAIT_MS="10000")
        bench = Bench(arguments.build.resolve(), Path(scratch))
        failed = [name for name in names if not measure(name, bench)]
    if failed:
        print(f"\nThese rows could not be measured: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
