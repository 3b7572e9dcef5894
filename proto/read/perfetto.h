/* The state of the Perfetto decoder, for its parts: packets, clocks, tracks, events, arguments. */
#pragma once

#include "proto/event/id_map.h"
#include "proto/read/decoder.h"
#include "proto/read/id_table.h"
#include "proto/read/protobuf.h"

enum {
	SEQUENCE_CLOCKS_MAX = 4,
	GLOBAL_CLOCKS_MAX = 32,
	EXTRA_COUNTERS_MAX = 8,
};

struct perfetto_clock_state {
	uint32_t id; /* 0 if unused */
	bool is_incremental;
	uint64_t unit, value;
	uint64_t to_trace; /* added to its nanoseconds, modulo 2^64 */
};

enum interned_kind {
	INTERNED_CATEGORY,
	INTERNED_NAME,
	INTERNED_KEY,
	INTERNED_LOCATION,
	INTERNED_STRING,
	INTERNED_KINDS,
};

/* The site that a name made when it was last used. */
struct named_site {
	uint64_t generation;
	const struct actor *actor;
	const struct interned *category, *location;
	const struct site *site;
};

struct interned {
	struct text text;
	uint32_t line;
	uint32_t key;     /* as cast_key() gave it for `last.actor` */
	bool is_unwanted; /* as the key of an argument */
	struct named_site last;
	char bytes[];
};

struct counter_list {
	uint64_t items[EXTRA_COUNTERS_MAX];
	unsigned count;
};

struct packet_sequence {
	struct id_table interned[INTERNED_KINDS];
	struct perfetto_clock_state clocks[SEQUENCE_CLOCKS_MAX];
	uint64_t epoch; /* changes when its state is cleared */
	bool is_broken; /* packets were lost since then */

	uint32_t default_clock;
	uint64_t default_track;
	struct counter_list default_counters, default_double_counters;
	struct perfetto_track *track; /* the default one, as of `generation` */
	uint64_t generation;

	/* From the thread descriptor that old writers use in place of tracks. */
	bool has_thread;
	int32_t pid, tid;
	uint64_t legacy_time, legacy_cpu_time;
};

struct perfetto_track {
	struct id_node node; /* its id is the uuid */
	uint64_t parent;
	char *name; /* nullptr if it has none */
	bool is_process, is_thread, is_counter;
	bool is_cpu_time, is_incremental;
	uint64_t multiplier, total, total_epoch;

	/* Where its events go. `actor` is nullptr until that is known. */
	struct actor *actor;
	struct thread *thread; /* its own or its parent's, if it has any; a reference */
	struct member *member; /* if `is_thread` */
	const char *shown_name;
	struct named_site last; /* of a counter */
	bool is_default;        /* of some sequence, which then points to it */
	bool is_beside;         /* holds the COMPLETE events of a thread in tracedd's file */
};

/* What the bytes after a packet's timestamp meant when they were last seen. */
struct shortcut {
	uint64_t words[3];
	uint64_t generation;
	struct perfetto_clock_state *clock;
	struct thread *thread;
	const struct site *site;
	uint8_t kind;
};

struct perfetto_decoder {
	struct decoder decoder;
	struct shortcut *shortcuts;
	uint64_t generation; /* changes with anything that may have been cached */
	struct id_table sequences;
	struct id_map tracks;
	struct perfetto_clock_state clocks[GLOBAL_CLOCKS_MAX];
	uint32_t primary_clock;
	bool malformed, is_learning, has_learned;

	struct item beside; /* a COMPLETE that waits for its end, if it has a thread */
	GString *beside_extras;
	GString *key, *value, *category; /* for any function's use */
	GByteArray *inflated;
	struct heap_reading *heap; /* made when needed */
	struct inflate_state *inflate;

	struct encoder *copy;  /* see read_stream_copy_to(); may be nullptr */
	const uint8_t *copied; /* how far that has got in the bytes at hand */
};

/* The fields of a packet that an event depends on. */
struct event_packet {
	struct packet_sequence *sequence;
	uint64_t time;
	bool has_time;
};

#define PERFETTO_FOREACH(field, message) FIELDS_FOREACH(field, message, &perfetto->malformed)

/* perfetto_clocks.c */
void perfetto_take_snapshot(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			    struct text message);
/* nullptr if no snapshot had it. */
struct perfetto_clock_state *perfetto_find_clock(struct perfetto_decoder *perfetto,
						 struct packet_sequence *sequence, uint32_t id);

static inline uint64_t perfetto_read_clock(struct perfetto_clock_state *clock, uint64_t timestamp)
{
	clock->value = clock->is_incremental ? clock->value + timestamp : timestamp;
	return clock->value * clock->unit + clock->to_trace;
}

/* perfetto_sequences.c */
struct packet_sequence *perfetto_sequence(struct perfetto_decoder *perfetto, uint64_t id);
void perfetto_clear_sequence(struct perfetto_decoder *perfetto, struct packet_sequence *sequence);
void perfetto_free_sequence(void *sequence);
void perfetto_take_defaults(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			    struct text message);
void perfetto_take_interned(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			    struct text message);
void perfetto_read_location(struct perfetto_decoder *perfetto, struct text message,
			    struct site_key *ret);

static inline void counter_list_add(struct counter_list *list, uint64_t value)
{
	if (list->count < EXTRA_COUNTERS_MAX)
		list->items[list->count++] = value;
}

/* perfetto_tracks.c */
static inline struct perfetto_track *perfetto_find_track(struct perfetto_decoder *perfetto,
							 uint64_t uuid)
{
	return (struct perfetto_track *)id_map_find(&perfetto->tracks, uuid, nullptr);
}

void perfetto_free_tracks(struct perfetto_decoder *perfetto);
/* `note` is what tracedd's files have beside a descriptor, or empty. */
void perfetto_take_track(struct perfetto_decoder *perfetto, struct text message, struct text note);
struct actor *perfetto_take_process(struct perfetto_decoder *perfetto, struct text message,
				    uint64_t uuid);
struct member *perfetto_take_thread(struct perfetto_decoder *perfetto, struct text message,
				    uint64_t uuid, struct packet_sequence *sequence);
void perfetto_take_process_tree(struct perfetto_decoder *perfetto, struct text message);
void perfetto_take_gone(struct perfetto_decoder *perfetto, uint64_t uuid);
/* One that has its `actor`; made up if the file has not described it. */
struct perfetto_track *perfetto_track(struct perfetto_decoder *perfetto, uint64_t uuid);

/* perfetto_events.c. Returns whether the item depends on nothing but state that is cached. */
bool perfetto_take_event(struct perfetto_decoder *perfetto, const struct event_packet *packet,
			 struct text message, struct shortcut *ret);

/* perfetto_heap.c */
void perfetto_take_heap_batch(struct perfetto_decoder *perfetto, struct text batch);
void perfetto_add_tail(struct perfetto_decoder *perfetto, struct text tail);

/* perfetto_switches.c. Returns false for a bundle of kernel events that tracedd did not write. */
bool perfetto_take_switches(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			    struct text bundle);

/* perfetto_arguments.c */
void perfetto_add_argument(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			   struct actor *actor, struct text message);
