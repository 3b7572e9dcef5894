/* Gives a session the part of one producer's chunks that it selected, and counts what it cannot
 * take. */
#pragma once

#include "daemon/producer.h"
#include "proto/event/filter.h"

struct session;

struct subscription {
	struct session *session;
	struct producer *producer;
	GList session_link, producer_link;
	struct selection selection;
	GHashTable *gaps; /* by thread: what was dropped for want of room and is yet to be said */
	struct nesting *tally; /* follows threads on which spans with a lost begin are open */
};

void intake_setup(struct daemon *daemon);
void intake_subscribe(struct session *session, struct producer *producer);
void intake_unsubscribe(struct subscription *subscription);

void intake_take(struct subscription *subscription, struct thread *thread, struct chunk *chunk,
		 bool has_memory);
/* Stores the pending gaps, if there is room again. */
void intake_settle(struct subscription *subscription);
uint64_t intake_pending_lost(const struct subscription *subscription);
/* Follows a change of the session's categories at `time`, up to which all is drained. */
void intake_reselect(struct subscription *subscription, uint64_t time);
