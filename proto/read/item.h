/*
 * Items: what a file says, before it is nested and filtered. They pass through a chain of stages:
 *
 *	tracedd's files   decoder > joiner (if there are several) > timeline > sink
 *	that overlap      decoder > sorter > overlay > timeline > sink
 *	other writers'    decoder > sorter > arranger > timeline > sink
 */
#pragma once

#include "proto/event/event.h"
#include "shm/hash.h"

/* Besides those of enum event_kind. */
enum item_kind {
	ITEM_SPAN = EVENT_COMPLETE + 1, /* begins at `time`; `start` holds its duration */
	ITEM_FLOW,                      /* a point of flow `id`, for the span around it */
	ITEM_TICK,                      /* an ITEM_SPAN of the thread ends */
	ITEM_GONE,                      /* the thread, or with tid 0 its process */
};

enum item_option {
	ITEM_BY_NAME = 1,  /* an end that prefers a span of its site's name */
	ITEM_ANYWHERE = 2, /* an async event whose operation may be another process's */
	ITEM_FLOW_IN = 4,
	ITEM_FLOW_OUT = 8,
	ITEM_FLOW_LAST = 16,
	ITEM_FLOW_NEXT = 32, /* for the next span to begin, and not the one around it */
};

/* Until they are shifted onto the common clock, times are signed and within this of 0. */
#define ITEM_TIME_MAX ((INT64_C(1) << 62) - 1)

struct item {
	struct event event; /* with no `track`; an END has no site unless it is ITEM_BY_NAME */
	/* Of the track or flow. For an ITEM_SPAN, the thread's CPU time at its end, or 0. */
	uint64_t id;
	const char *track_name; /* lives as long as the process, but for a fiber of tracedd's */
	uint8_t track_kind;     /* 0 for the thread's own */
	uint8_t options;
	uint32_t file; /* for the overlay */
};

struct stage {
	/* May change the item. */
	void (*take)(struct stage *stage, struct item *item);
};

static inline void stage_pass(struct stage *stage, struct item *item)
{
	stage->take(stage, item);
}

/* Drops what it is given. */
extern struct stage stage_void;

/* Makes a copy of an item stand on a copy of its extras. */
static inline void item_set_extras(struct item *item, const uint8_t *extras)
{
	struct event *event = &item->event;

	event->extras = extras;
	if (event->name.bytes)
		event->name = extras_name(event->thread->process, extras, event->extras_size);
}

static inline bool text_equal(struct text a, struct text b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

#define TEXT_IS(value, literal) text_equal(value, (struct text){ "" literal, sizeof(literal) - 1 })

static inline uint64_t hash_text(uint64_t hash, struct text text)
{
	return hash_bytes(hash, text.bytes, text.size);
}
