/*
 * Turns records into events: pairs ends with begins, makes good what gaps did, and applies a
 * filter. Each thread's records come in their order, and threads that share a fiber or an async
 * operation in time order.
 *
 * A ring's eviction is the same thing with a window that never opens: all that remains of the
 * records is the spans that they left open, and a dump starts from a copy of those.
 */
#pragma once

#include "proto/event/chunk.h"
#include "proto/event/event.h"
#include "proto/event/filter.h"

struct nesting;

/* The filter's strings must outlive it. */
struct nesting *nesting_new(struct sink *sink, const struct filter *filter);
/* One whose window never opens. */
struct nesting *nesting_new_closed(void);
void nesting_free(struct nesting *nesting);
/* Makes it add a counter of each collected heap's size. */
void nesting_gauge_heaps(struct nesting *nesting);

/* Takes the cursor's records up to `until`. */
void nesting_read(struct nesting *nesting, struct thread *thread, struct cursor *cursor,
		  uint64_t until);
/* Sends the begins that were held for their duration and have reached it by `now`. */
void nesting_advance(struct nesting *nesting, uint64_t now);
/* Says that no thread's state is known past `time`. */
void nesting_end_states(struct nesting *nesting, uint64_t time);
/* Sends all that is kept back. Spans stay open. */
void nesting_finish(struct nesting *nesting);

/* In a closed one, `overwritten` and `lost` count all that it has taken and does not keep. */
struct totals nesting_totals(const struct nesting *nesting);
/* How many ends on threads' own tracks have counted as lost, because their begins were. */
uint64_t nesting_lost_ends(const struct nesting *nesting);
/* Whether spans whose begin was lost are open on the thread's own track. */
bool nesting_awaits_lost_ends(struct nesting *nesting, struct thread *thread);

/* Notes in a closed one that the records it took since the last call were `process`'s up to `time`.
 */
void nesting_note_history(struct nesting *closed, struct process *process, uint64_t time);
/* Makes a new one go on from where a closed one is. */
void nesting_inherit(struct nesting *nesting, struct nesting *closed);
