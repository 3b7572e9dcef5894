/* What the kernel tells anybody about a process. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "shm/record.h"

/* The name of one of its threads; with `tid` equal to `pid`, that of the process. */
bool procfs_name(pid_t pid, pid_t tid, char ret[NAME_SIZE]);
/* What its time namespace adds to CLOCK_BOOTTIME, modulo 2^64. With `pid` 0, ours. */
uint64_t procfs_clock_offset(pid_t pid, uint64_t if_unknown);
/* The wait status of a zombie, as far as we may see it; -1 for any other process. */
int procfs_zombie_status(pid_t pid);
/* Appends the pids of its parent, that one's parent and so on. */
void procfs_ancestors(pid_t pid, GArray *ret);
/* The number that a thread knows itself by, or 0. */
pid_t procfs_inner_tid(pid_t pid, pid_t tid);
