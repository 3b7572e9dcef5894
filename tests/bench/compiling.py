"""The rows for what call sites add to a build: time, code and data."""

import re
import resource
import shutil
from collections.abc import Callable, Iterator
from operator import sub
from pathlib import Path

from harness import run
from rows import Bench, Figure, Figures, Skipped

INCLUDE = Path(__file__).resolve().parents[2] / "client/include"
COMPILERS = {"gcc": "c", "clang": "c", "g++": "c++", "clang++": "c++"}
EVENTS = 1000
SIZED_SITES = 30
RELOCATION_BYTES = 24

SITES = {
    "instant": 'TRACEDD_INSTANT("bench", "event#");',
    "begin": 'TRACEDD_BEGIN("bench", "event#");',
    "end": 'TRACEDD_END("bench");',
    "scope": 'TRACEDD_SCOPE("bench", "event#");',
    "counter": 'TRACEDD_COUNTER("bench", "event#", level);',
}
LTTNG_SITE = "lttng_ust_tracepoint(bench, event#);"
LTTNG_EVENT = "LTTNG_UST_TRACEPOINT_EVENT(bench, event#, LTTNG_UST_TP_ARGS(), )\n"
LTTNG_HEADER = """
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "events.h"
#if !defined(EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define EVENTS_H
#include <lttng/tracepoint.h>
{}#endif
#include <lttng/tracepoint-event.h>
"""
LTTNG_PROVIDER = """
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "events.h"
"""


def source(header: str, site: str, count: int, in_a_function: int, throws: bool) -> str:
    """Each site is before a call of its own, and has its number in place of the #."""
    text = f'#include "{header}"\nextern long level;\n'
    text += "void work(int);\n" if throws else "__attribute__((nothrow)) void work(int);\n"
    for first in range(0, count, in_a_function):
        numbers = range(first, first + in_a_function)
        body = "".join(f"{{ {site} work(#); }}\n".replace("#", str(n)) for n in numbers)
        text += f"void function{first}(int last) {{\n{body}work(last); }}\n"
    return text


def compile_s(bench: Bench, compiler: str, text: str) -> float:
    """Leaves sites.o, and returns the CPU time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    options = "-O2", "-fPIE", "-falign-functions=1", "-I.", f"-I{INCLUDE}", "-c", "-o", "sites.o"
    run(compiler, *options, "-x", COMPILERS[compiler], "-", input=text, cwd=bench.scratch)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def section_bytes(bench: Bench, prefix: str) -> int:
    listing = run("readelf", "--wide", "--sections", bench.scratch / "sites.o").stdout
    sizes = re.findall(rf"] {re.escape(prefix)}\S* +\w+ +\w+ \w+ (\w+)", listing)
    return sum(int(size, 16) for size in sizes)


def compile_time(bench: Bench) -> Figures:
    if not (bench.build / "bench/lttng").exists():
        raise Skipped("it needs liblttng-ust-dev")
    events = "".join(LTTNG_EVENT.replace("#", str(n)) for n in range(EVENTS))
    (bench.scratch / "events.h").write_text(LTTNG_HEADER.format(events))
    for compiler in filter(shutil.which, COMPILERS):
        ours = compile_s(bench, compiler, source("tracedd.h", SITES["instant"], EVENTS, 10, True))
        theirs = compile_s(bench, compiler, source("events.h", LTTNG_SITE, EVENTS, 10, True))
        yield Figure(f"{EVENTS:,} events, {compiler}", ours, "s")
        yield Figure("  against LTTng's sites alone", ours / theirs, "x", at_most=1)
        if compiler == "gcc":
            theirs += compile_s(bench, compiler, LTTNG_PROVIDER)
            yield Figure("  and with its provider file", ours / theirs, "x")


def site_size(bench: Bench) -> Figures:
    shapes = [(compiler, count) for compiler in COMPILERS for count in (1, 10)]
    shapes = [shape for shape in shapes if shutil.which(shape[0])]

    def code(site: str, throws: bool = False) -> Iterator[float]:
        for compiler, in_a_function in shapes:
            text = source("tracedd.h", site, SIZED_SITES, in_a_function, throws)
            compile_s(bench, compiler, text)
            yield section_bytes(bench, ".text") / SIZED_SITES

    bare = list(code(""))
    for name, site in SITES.items():
        yield Figure(f"code of {name}", max(map(sub, code(site), bare)), "bytes", at_most=64)
    most = max(map(sub, code(SITES["scope"], throws=True), bare))
    yield Figure("scope around what can throw", most, "bytes", at_most=64)

    compile_s(bench, shapes[0][0], source("tracedd.h", SITES["instant"], SIZED_SITES, 1, False))
    relocations = section_bytes(bench, ".rela.data") / RELOCATION_BYTES
    yield Figure("data of a site", section_bytes(bench, ".data") / SIZED_SITES, "bytes")
    yield Figure("its relocations", relocations / SIZED_SITES, "")


COMPILING_ROWS: dict[str, Callable[[Bench], Figures]] = {
    "compile": compile_time,
    "site-size": site_size,
}
