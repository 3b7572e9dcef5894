#pragma once

#include <stdint.h>

/*
 * Parses a size as people type it: "65536", "64k", "1.5G", "64 MiB", "64MB". All units are powers
 * of 1024. Returns 0, -EINVAL or -ERANGE. Async-signal-safe, and the same in every locale.
 */
int size_parse(const char *text, uint64_t *ret);
