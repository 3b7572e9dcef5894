/*
 * The event model: what every sink receives.
 *
 * On each track, begins and ends are properly nested, at most TRACK_DEPTH_MAX deep, and their times
 * never go back. Every end has had its begin, but a begin may never get an end. Beyond that, events
 * come in time order with exceptions that a sink must take: late arrivals, events with their own
 * timestamp, and begins that were held back until their span proved to be wanted.
 */
#pragma once

#include "proto/event/source.h"
#include "shm/functions.h"
#include "shm/hash.h"
#include "shm/record.h"

enum {
	TRACK_DEPTH_MAX = 254
}; /* Perfetto takes 255 levels, and an instant needs one */

enum event_kind {
	EVENT_BEGIN,
	EVENT_END,
	EVENT_INSTANT,
	EVENT_COUNTER,  /* of the process; the first extra is its value: INT, UINT or DOUBLE */
	EVENT_COMPLETE, /* a whole span beside the thread's own; it may overlap anything */
};

enum {
	EVENT_TRUNCATED = 1, /* an end that is earlier than the real one, which is unknown */
	EVENT_CUT = 2,       /* text or extras past the limit were left out */
};

enum track_kind {
	TRACK_FIBER = 1,
	TRACK_ASYNC
};

/* A stack of spans that belongs to a process and not to one thread. */
struct track {
	enum track_kind kind;
	uint64_t id;        /* the program's */
	const char *name;   /* the fiber's; or the literal name of the operation's first event */
	uint64_t sink_word; /* 0 at first, then the sink's own */
};

/* Text from a program: any bytes, with no NUL at the end. */
struct text {
	const char *bytes;
	size_t size;
};

static inline struct text text_of(const char *string)
{
	return (struct text){ string, strlen(string) };
}

struct event {
	uint64_t time;    /* CLOCK_BOOTTIME nanoseconds, below 2^63; of a COMPLETE, its end */
	uint64_t start;   /* of the span, for END and COMPLETE */
	uint64_t emitted; /* when that was, if the program chose `time`; otherwise 0 */
	struct thread *thread;
	struct track *track; /* nullptr: the thread's own, or with tid 0 the process's */
	const struct site
		*site;    /* of the thread's process, or tracedd's; for an END, the begin's */
	struct text name; /* run-time name, if `bytes` is set; for an END, the begin's */
	uint64_t context, group; /* 0 for none; for an END, the begin's */
	const uint8_t *extras;
	uint32_t extras_size;
	uint8_t kind, flags;
	uint16_t state; /* at `site_state` */
};

/* tracedd's own events. They belong to no process's tables, and their category's index is 0. */
extern const struct site site_events_lost;    /* instant; its one extra is the UINT "count" */
extern const struct site site_waiting;        /* span */
extern const struct site site_history_starts; /* instant; UINT "overwritten" */
extern const struct site site_too_deep;       /* instant; UINT "count" */
extern const struct site site_annotations;    /* instant with the extras of a span left open */
extern const struct site site_folded;         /* instant; see fold.h */
extern const struct site
	site_match; /* instant where a rule matched: "rule", "tid", "duration_ns" */
extern const struct site site_switches_lost; /* instant; UINT "count", of all processes together */
extern const struct site site_state; /* see state.h; it has no number, and no file names it */

/* The keys of the arguments that an event's context and group imply. */
extern const struct site key_context, key_context_group;

/* tracedd's own sites by number, from 0, and nullptr after the last. */
extern const struct site *const own_sites[];
uint32_t own_site_number(const struct site *site);

/* Whether its spans are the calls that `record --functions` records. */
static inline bool site_is_function(const struct site *site)
{
	return strcmp(site->category->name, FUNCTION_CATEGORY) == 0;
}

struct extra {
	enum extra_type type;
	struct text key; /* for arguments */
	const struct site
		*key_site; /* stands for the key while the process lives; may be nullptr */
	union {
		uint64_t word;
		int64_t integer;
		double real;
		struct text text;
	};
};

struct extra_reader {
	const uint8_t *at, *end;
	const struct event *event;
	unsigned implied;
};

/* Reads what follows the head and the key of an extra whose type is set, and returns its end. */
static inline const uint8_t *extra_read_value(const uint8_t *at, struct extra *extra)
{
	if (!extra_is_text(extra->type)) {
		extra->word = load64(at);
		return at + sizeof(uint64_t);
	}
	extra->text = (struct text){ (const char *)at + sizeof(uint16_t), load16(at) };
	return at + sizeof(uint16_t) + extra->text.size;
}

/* Reads the extra at `at` in a validated payload, and returns where the next one starts. */
const uint8_t *extra_read(const struct process *process, const uint8_t *at, struct extra *ret);
/* Writes a UINT argument; `at` has room for EXTRA_WORD_SIZE, the key and one more byte. */
uint8_t *extra_put_count(uint8_t *at, const char *key, uint64_t count);

/* The same for a STRING. */
uint8_t *extra_put_string(uint8_t *at, const char *key, const char *text);
/* The run-time name among some extras, or a text with no bytes. */
struct text extras_name(const struct process *process, const uint8_t *extras, size_t size);
/* Of one of tracedd's own instants that has one argument. */
uint64_t event_notice_value(const struct event *event);

bool extra_next(struct extra_reader *reader, struct extra *ret);

/*
 * Visits an event's extras, and then the arguments that its fields imply: "truncated" and
 * "text_cut", and on all but an END "context" and "context_group". ID, START, AT and NAME are
 * already applied to the event and are skipped, as is HEAP.
 */
#define EXTRAS_FOREACH(extra, of)                                                                 \
	for (struct extra_reader reader_ = { (of)->extras,                                        \
					     (of)->extras_size ? (of)->extras + (of)->extras_size \
							       : (of)->extras,                    \
					     (of), 0 };                                           \
	     extra_next(&reader_, (extra));)

/* Whether EXTRAS_FOREACH would visit nothing, and the site has the name. */
static inline bool event_is_plain(const struct event *event)
{
	return !(event->extras_size | event->flags | (uintptr_t)event->name.bytes |
		 (event->kind == EVENT_END ? 0 : event->context | event->group));
}

/* Only Perfetto files have room for these; see proto/heap/record.h. */
static inline bool event_is_heap_record(const struct event *event)
{
	return event->extras_size > 0 && event->extras[0] == EXTRA_HEAP &&
	       event->kind == EVENT_INSTANT;
}

static inline struct text event_name(const struct event *event)
{
	return event->name.bytes ? event->name : text_of(event->site->name);
}

static inline bool extra_is_flow(const struct extra *extra)
{
	return extra->type >= EXTRA_FLOW && extra->type <= EXTRA_GLOBAL_FLOW_END;
}

static inline bool extra_ends_flow(const struct extra *extra)
{
	return extra->type == EXTRA_FLOW_END || extra->type == EXTRA_GLOBAL_FLOW_END;
}

/* An id for the flow that no flow of another process shares, unless both are global. */
static inline uint64_t event_flow_id(const struct event *event, const struct extra *flow)
{
	const struct process *process = event->thread->process;

	/* With the pid, as every daemon's ids count from 1 and their files may be merged. */
	return flow->type >= EXTRA_GLOBAL_FLOW
		       ? flow->word
		       : flow->word ^ hash_word(process->id, (uint64_t)process->pid << 32);
}

/* A graph has no NaN, infinity, arguments or flows, so a counter with any is an instant too. */
struct counter_parts {
	struct extra value;
	bool on_graph, as_instant;
};

struct counter_parts event_counter(const struct event *event);

struct run;

/*
 * Takes events, which are valid during the call only. A sink that keeps state for a thread or a
 * process takes a reference, and drops it when told that it is gone. It may be told of ones that
 * it never saw; and an event may still name a thread that is gone, though not a process.
 */
struct sink {
	void (*event)(struct sink *sink, const struct event *event);
	/* These may be nullptr. A track may go with spans still open; `open` says whether. */
	void (*track_gone)(struct sink *sink, struct process *process, struct track *track,
			   bool open);
	void (*thread_gone)(struct sink *sink, struct thread *thread);
	void (*process_gone)(struct sink *sink, struct process *process);
	/*
	 * A shortcut for the commonest span: on a thread's own track, with no extras and nothing
	 * inside. If it returns false, the begin and the end come as events.
	 */
	bool (*leaf)(struct sink *sink, const struct thread *thread, const struct site *site,
		     uint64_t start, uint64_t end);
	/* A shortcut for a sink that needs nothing of a begin at its end; see run.h. */
	void (*run)(struct sink *sink, const struct run *run);
};

/* What went into a file. Only a program's own events count, a begin and an end as one each. */
struct totals {
	uint64_t events, lost, overwritten;
	uint64_t too_deep; /* spans left out for their depth */
	uint64_t processes;
	uint64_t heap_records_left_out; /* among `events`, but the format has no room for them */
	uint64_t states_left_out;       /* for the same reason */
};
