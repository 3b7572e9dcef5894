/* Makes the process's region and hands it to the daemon. The caller holds the process's lock. */
#pragma once

#include "shm/region.h"

/* `name` is the one that the program chose, or "". False if there can be no region. */
bool attach_region(struct region *region, const char *name);

/*
 * In a forked child: lets go of the parent's region, leaving zeros where its switches were so that
 * every site asks again. With `in_use`, an interrupted event may yet write anywhere in it.
 */
void attach_forget_parent(bool in_use);

/* How long to wait for the daemon. */
unsigned attach_patience_ms(void);
