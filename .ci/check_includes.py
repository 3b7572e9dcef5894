"""Checks that each folder includes only what it may use. Run from the top of the repository."""

import re
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

PUBLIC = ["tracedd*.h", "client/include/*"]
SHM = [*PUBLIC, "shm/*"]
GLIB = ["glib.h", "glib/*", "glib-unix.h"]
PROTO = [*SHM, *GLIB, "proto/*", "protobuf-c/*", "zlib.h", "isa-l/*", "yajl/*"]

# Besides libc and its own files.
MAY_USE = {
    "shm/": PUBLIC,
    "proto/": PROTO,
    "client/include/": [*PUBLIC, "type_traits"],
    "client/lib/": SHM,
    "client/preload/": [*SHM, "libunwind.h"],
    "client/tracectl/": [*PROTO, "curses.h", "elfutils/*", "gelf.h", "libiberty/demangle.h"],
    "daemon/": [*PROTO, "systemd/*", "liburing.h"],
    "docs/examples/": PUBLIC,
    "tests/": ["*"],
}

# A checker that has gone blind must not pass.
MUST_REFUSE = [
    ("shm/a.c", "#include <glib.h>"),
    ("shm/a.c", '#include "proto/event/event.h"'),
    ("proto/json/a.c", '# include "daemon/session.h"'),
    ("proto/json/a.c", '#include "proto/../daemon/session.h"'),
    ("client/lib/a.c", "#include <zlib.h>"),
    ("client/tracectl/a.c", "#include <liburing.h>"),
    ("daemon/a.c", '#include "client/lib/thread.h"'),
    ("elsewhere/a.c", "#include <stdio.h>"),
]


def lines_of(*command: str) -> list[str]:
    return subprocess.check_output(command, text=True).splitlines()


def libc_headers() -> set[str]:
    """Those of the C library, the kernel and the compiler."""
    packaged = lines_of("dpkg-query", "--listfiles", "libc6-dev", "linux-libc-dev")
    compiler = Path(lines_of("gcc", "-print-file-name=include")[0])
    return {re.sub(r"^/usr/include/([^/]*-linux-[^/]*/)?", "", path) for path in packaged} | {
        str(path.relative_to(compiler)) for path in compiler.rglob("*.h")
    }


def complaints(file: str, text: str, libc: set[str]) -> list[str]:
    folder = next((folder for folder in MAY_USE if file.startswith(folder)), "")
    if not folder:
        return [f"{file}: its folder is not in the table in {sys.argv[0]}"]

    def is_allowed(header: str) -> bool:
        return ".." not in header and (
            header in libc
            or (Path(file).parent / header).exists()
            or any(fnmatchcase(header, pattern) for pattern in [f"{folder}*", *MAY_USE[folder]])
        )

    headers = re.findall(r'^\s*#\s*include\s*[<"]([^>"]+)', text, re.M)
    return [f"{file}: {folder} may not use {name}" for name in headers if not is_allowed(name)]


def main(files: list[str]) -> int:
    libc = libc_headers()
    found = [line for file in files for line in complaints(file, Path(file).read_text(), libc)]
    for file, text in MUST_REFUSE:
        if not complaints(file, text, libc):
            found.append(f"{sys.argv[0]}: fails to refuse {text} in {file}")
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
