/* The table of commands. Each returns tracectl's exit status. */
#pragma once

#include "client/tracectl/arguments.h"

/* Ends with one that has no name. */
extern const struct command command_table[];

int command_start(const struct arguments *arguments);
int command_stop(const struct arguments *arguments);
int command_dump(const struct arguments *arguments);
int command_clear(const struct arguments *arguments);
int command_set(const struct arguments *arguments);
int command_status(const struct arguments *arguments);
int command_record(const struct arguments *arguments);
int command_heap(const struct arguments *arguments);
int command_convert(const struct arguments *arguments);
const char *convert_problem(const struct arguments *arguments);
int command_tail(const struct arguments *arguments);
int command_top(const struct arguments *arguments);
int command_report(const struct arguments *arguments);
