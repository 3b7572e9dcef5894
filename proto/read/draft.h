/* An item while a decoder puts it together. */
#pragma once

#include "proto/read/cast.h"
#include "proto/read/remarks.h"

enum {
	DRAFT_EXTRAS_MAX = 1024 * 1024, /* bytes */
	DRAFT_VALUE_DEPTH_MAX = 64,
};

struct draft {
	struct item item;
	GString *extras;
	bool own; /* the file is tracedd's, so some arguments stand for fields of the event */
};

/* A key: the id from cast_key(), or with 0 the text. */
struct draft_key {
	uint32_t id;
	struct text text;
};

static inline void draft_start(struct draft *draft)
{
	static const struct item empty;

	draft->item = empty;
	draft->extras->len = 0;
}

/* Starts a counter's value, with the time, thread and context of `place`. */
void draft_start_counter(struct draft *draft, const struct event *place, enum extra_type type,
			 uint64_t word);
/* For an extra that is no argument. */
void draft_add(struct draft *draft, enum extra_type type, uint64_t word);
void draft_add_number(struct draft *draft, enum extra_type type, struct draft_key key,
		      uint64_t word);
void draft_add_text(struct draft *draft, enum extra_type type, struct draft_key key,
		    struct text text);
/* Whether an argument with this key may stand for a field of the event. */
bool draft_key_is_implied(struct text key);
void draft_copy_extras(struct draft *draft, const struct event *from);
/* Gives the item a site, and a run-time name if need be. */
void draft_name(struct draft *draft, struct cast *cast, struct actor *actor, struct site_key key);
/* Returns the item, which is valid until the next change. */
struct item *draft_finish(struct draft *draft);
