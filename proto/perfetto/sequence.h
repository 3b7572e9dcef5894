/*
 * A packet sequence: one thread's events, with their own clock, default track and interned text.
 * Everything that makes an event small is state of its sequence.
 */
#pragma once

#include "proto/perfetto/wire.h"

/* Fields that are encoded once and then copied into each packet. */
struct snippet {
	uint8_t bytes[23];
	uint8_t size;
};

/* Writes up to sizeof(*snippet) bytes, and returns the end of those that count. */
static inline uint8_t *put_snippet(uint8_t *at, const struct snippet *snippet)
{
	memcpy(at, snippet, sizeof(*snippet));
	return at + snippet->size;
}

/* What an entry is for, since a site may have several. */
enum role {
	ROLE_EVENT = 1,
	ROLE_NAMELESS, /* a template for an event with a run-time name */
	ROLE_KEY,
	ROLE_COUNTER,
	ROLE_CATEGORY,
};

enum {
	END_ID = 0 /* which no site has: in ROLE_EVENT, it leads to the template of all ends */
};

struct entry {
	uint64_t key; /* 0 if unused */
	struct snippet snippet;
};

static inline uint64_t key_of_id(uint64_t id, enum role role)
{
	return id | (uint64_t)role << 60;
}

/* tracedd's own sites have no id, but an address. */
static inline uint64_t id_of_site(const struct site *site)
{
	return G_LIKELY(site->id) ? site->id : (uintptr_t)site | UINT64_C(1) << 59;
}

static inline uint64_t key_of_site(const struct site *site, enum role role)
{
	return key_of_id(id_of_site(site), role);
}

/* What the sequences of one file share. */
struct sequence_pool {
	GByteArray *ids_in_use;
	size_t entries; /* allocated, in all their tables */
};

struct sequence {
	uint64_t clock;        /* the next timestamp counts from here */
	struct entry *entries; /* a hash table with open addressing */
	size_t mask;
	unsigned shift;          /* 64, less the bits of `mask` */
	struct snippet envelope; /* the sequence's id, and the field number of a track event */

	size_t used;
	uint32_t id;
	uint32_t last_site_iid, last_category_iid, last_key_iid;
	bool oversized; /* the table should be emptied before the next packet */
	unsigned times_behind;
	uint64_t clock_when_behind;
	uint64_t track, cpu_time_track;
	struct sequence_pool *pool;
};

void sequence_pool_init(struct sequence_pool *pool);
void sequence_pool_destroy(struct sequence_pool *pool);

/* Takes the smallest free id. `cpu_time_track` may be 0. */
void sequence_init(struct sequence *sequence, struct sequence_pool *pool, GString *out,
		   uint64_t track, uint64_t cpu_time_track);
void sequence_destroy(struct sequence *sequence);
/* Forgets all that was interned. */
void sequence_restart(struct sequence *sequence, GString *out);
/* Notes a time before the clock's. If that keeps happening, the clock is ahead and is set back. */
void sequence_fell_behind(struct sequence *sequence, GString *out);

/* The key's entry, or the unused one where it would go. */
static inline struct entry *sequence_slot(const struct sequence *sequence, uint64_t key)
{
	size_t i = hash_index(key, sequence->shift);

	while (G_UNLIKELY(sequence->entries[i].key != key) && sequence->entries[i].key)
		i = (i + 1) & sequence->mask;
	return &sequence->entries[i];
}

/* These return a snippet that lasts until the next is added. The others are for a miss. */
static inline const struct snippet *sequence_find(const struct sequence *sequence, uint64_t key)
{
	const struct entry *entry = sequence_slot(sequence, key);

	return G_LIKELY(entry->key == key) ? &entry->snippet : nullptr;
}

static inline enum role role_of(const struct event *event)
{
	return event->name.bytes ? ROLE_NAMELESS : ROLE_EVENT;
}

const struct snippet *sequence_add_number(struct sequence *sequence, uint64_t key, enum field field,
					  uint64_t value);
/*
 * Makes the site's template, which is all of a plain event's packet after the timestamp but for
 * its last byte, the type: the envelope, a size, name, category, source location, the type's field.
 * A run-time name is never interned, as there may be no end of them.
 */
const struct snippet *sequence_intern_site(struct sequence *sequence, GString *out,
					   const struct site *site, enum role role);
const struct snippet *sequence_intern_key(struct sequence *sequence, GString *out,
					  const struct site *key);
