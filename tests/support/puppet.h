/* For tests that drive tests/e2e/programs/puppet.c, which lists its commands. */
#pragma once

#include "tests/support/daemon.h"
#include "tests/support/trace.h"

/* Every slice's name in time order, with commas between. */
#define ALL_NAMES \
	"SELECT ifnull(group_concat(name), '') FROM (SELECT name FROM slice ORDER BY ts, id)"

/* Sums over rows of `event` whose only instants are the puppet's ticks and tracedd's own. */
#define EVENTS_KEPT "sum(iif(own, 0, iif(name = 'tick' OR state != 'whole', 1, 2)))"
/* A table of the puppet's ticks, with their numbers in `n`. */
#define TICKS "(SELECT extract_arg(arg_set_id, 'debug.n') AS n FROM slice WHERE name = 'tick')"

/* Returns once a running daemon knows it. `variables` is "NAME=VALUE ...", or empty. */
struct child *start_puppet(const char *variables);
/* Sends commands of which one gives a number. */
#define ask_number(puppet, ...) number_in(ask(puppet, __VA_ARGS__))
uint64_t number_in(const char *text);
/* Returns once the daemon has taken in all that programs have written. */
void settle(void);
