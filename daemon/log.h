#pragma once

#include <syslog.h>

/* Messages of a priority after `level` are left out. */
void log_setup(int level);
[[gnu::format(printf, 2, 3)]] void log_message(int priority, const char *format, ...);
