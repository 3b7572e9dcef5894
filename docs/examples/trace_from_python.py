#!/usr/bin/env python3
"""Traces a Python program through libtracedd's plain functions.

    tracectl record -o python.pftrace python3 trace_from_python.py

Categories, names, keys and the number of arguments are all chosen at run time. Set
TRACEDD_LIBRARY to the library's path if the loader does not find it.
"""

import ctypes
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_double, c_int, c_size_t, c_uint32, c_uint64, c_void_p

# From enum tracedd_kind and enum tracedd_extra_type in tracedd.h.
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 5
INT, DOUBLE, BOOL, STRING, JSON = 1, 3, 4, 16, 17


class Value(ctypes.Union):
    _fields_ = [("word", c_uint64), ("real", c_double), ("text", c_char_p)]


class Extra(ctypes.Structure):
    _fields_ = [("key", c_char_p), ("type", c_uint32), ("size", c_uint32), ("value", Value)]


library = ctypes.CDLL(os.environ.get("TRACEDD_LIBRARY") or "libtracedd.so.0")
library.tracedd_site_get.argtypes = [c_int, c_char_p, c_char_p, c_char_p, c_uint32]
library.tracedd_site_get.restype = c_void_p
library.tracedd_site_enabled.argtypes = [c_void_p]
library.tracedd_emit.argtypes = [c_void_p, ctypes.POINTER(Extra), c_size_t]
library.tracedd_emit.restype = None


def utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def argument(key: str, value: object) -> Extra:
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return Extra(utf8(key), BOOL if isinstance(value, bool) else INT, 0, Value(word=value))
    if isinstance(value, float):
        return Extra(utf8(key), DOUBLE, 0, Value(real=value))
    if isinstance(value, (dict, list)):
        kind, text = JSON, utf8(json.dumps(value, default=str))
    else:
        kind, text = STRING, utf8(str(value))
    return Extra(utf8(key), kind, len(text), Value(text=text))


def emit(kind: int, category: str, name: str, /, **arguments: object) -> bool:
    """Returns whether the category is being recorded."""
    site = library.tracedd_site_get(kind, utf8(category), utf8(name), None, 0)
    if not library.tracedd_site_enabled(site):
        return False
    extras = [argument(key, value) for key, value in arguments.items()]
    library.tracedd_emit(site, (Extra * len(extras))(*extras), len(extras))
    return True


@contextmanager
def span(category: str, name: str, /, **arguments: object) -> Iterator[None]:
    begun = emit(BEGIN, category, name, **arguments)
    try:
        yield
    finally:
        if begun:
            emit(END, category, "")


def main() -> None:
    text = "the quick brown fox jumps over the lazy dog"
    words = text.split()
    counts: dict[str, int] = {}
    with span("python", "count words", text=text, ignore_case=False):
        for word in words:
            with span("python.words", word, length=len(word)):
                counts[word] = counts.get(word, 0) + 1
            emit(COUNTER, "python", "distinct words", value=len(counts))
        emit(INSTANT, "python", "counts", **counts)
        emit(INSTANT, "python", "summary", words=sorted(counts), variety=len(counts) / len(words))


if __name__ == "__main__":
    main()
