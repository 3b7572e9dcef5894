/*
 * For a session in memory that must understand its events as they come: to watch for rules, or to
 * fold spans before they take up room. Other sessions in memory never nest until a dump.
 */
#pragma once

#include "daemon/buffer.h"
#include "proto/event/rules.h"

struct live {
	struct store store; /* what has been drained and not looked at yet */
	struct nesting *nesting;
	struct rules *rules;
	struct fold *fold; /* if set, the buffer gets only what comes out of it */
	struct repack *repack;
	uint64_t sums_due;
};

struct live_stages {
	const char *fold;
	const struct rule *rules;
	unsigned n_rules;
	rule_matched *matched;
	void *context;
};

struct live *live_new(struct buffer *buffer, const struct live_stages *stages);
void live_free(struct live *live);
/* Looks at all up to `time`, to which each process with records in the store has been drained. */
void live_advance(struct live *live, uint64_t time);
/* Adds the tables that are still being folded to a snapshot of the buffer. */
void live_show(struct live *live, struct store *snapshot);
