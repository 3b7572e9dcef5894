/* Gets the names of a module's functions from tracectl, which reads and demangles its symbols. */
#pragma once

#include "shm/functions.h"

void names_start(void);
/* nullptr if tracectl is out of reach, as from a sandbox. */
const struct function_table *names_fetch(const struct module_identity *module);
/* nullptr if no function starts there. */
const char *names_find(const struct function_table *table, uint64_t address);
