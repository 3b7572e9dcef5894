/* Reads a store's records in time order, keeping each thread's own order. */
#pragma once

#include "proto/event/nesting.h"
#include "proto/event/store.h"

/* Feeds `nesting` a slice of the records up to `until`, and returns whether none is left. */
bool merge_slice(struct store *store, struct nesting *nesting, uint64_t until);

/*
 * Feeds it all that one process has up to `until`, in no more of an order than nesting needs. The
 * shelf may be gone afterwards.
 */
void merge_shelf(struct store *store, struct shelf *shelf, struct nesting *nesting, uint64_t until);
