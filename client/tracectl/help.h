#pragma once

#include "client/tracectl/arguments.h"

/* Prints the help of `command`, or with nullptr the overview. */
void help_print(const struct command *command);
