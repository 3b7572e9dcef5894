/* Sorts items by time and rank, keeping the order of equal ones, in a fixed amount of memory. */
#pragma once

#include "proto/read/item.h"
#include "proto/read/scratch.h"

struct sorter;

/* What the items point to must outlive it. */
struct sorter *sorter_new(struct scratch *scratch);
void sorter_free(struct sorter *sorter);
void sorter_add(struct sorter *sorter, const struct item *item, uint64_t rank);
/* No more will be added. With `leave_memory`, all that is left goes to the scratch file too. */
void sorter_seal(struct sorter *sorter, bool leave_memory);

/* Goes to the first item; may be repeated. */
void sorter_rewind(struct sorter *sorter);
/* False at the end. The item's extras last until the next call. */
bool sorter_next(struct sorter *sorter, struct item *ret);
/* The first failure of the scratch file, or 0. */
int sorter_error(const struct sorter *sorter);
