/* What the records of one collected heap add up to: its classes, collections and lifetimes. */
#pragma once

#include "proto/heap/curve.h"
#include "proto/heap/merlin.h"
#include "proto/stats/histogram.h"
#include "shm/heap_record.h"

/* A record without its place. */
struct heap_step {
	uint64_t ns;
	union {
		uint64_t words[3];
		struct {
			uint64_t id;
			const char *name; /* outlives the census */
		};
	};
	unsigned op;
};

enum {
	CENSUS_QUEUE_SIZE = 32
};

struct heap_class {
	uint64_t id;
	uint32_t index;
	const char *name; /* nullptr until it is announced */
	uint64_t allocations, bytes, preexisting, promoted, inexact;
	uint64_t live_objects, live_bytes, peak_bytes; /* live is not yet freed */
	struct histogram lifetimes, lifetimes_ns;      /* of those that are known to have died */
	double drag, drag_ns;
};

struct collection {
	const char *name;
	uint64_t allocation, start_ns, end_ns; /* the end is 0 if it was not recorded */
	uint64_t bytes_before, freed_objects, freed_bytes, copied_bytes, promoted_bytes;
	bool is_known;  /* all objects were known then */
	unsigned outer; /* one more than the index of the collection that it runs in */
};

struct lifetime {
	uint64_t number; /* 0 if it is preexisting */
	uint64_t size, born_ns;
	struct moment last_reachable, freed;
	uint32_t class_index;
	bool is_exact, is_freed; /* otherwise the two moments mean nothing */
};

struct census {
	const char *name; /* nullptr if it was never announced */
	int32_t pid;
	char *process_name;
	GPtrArray *classes;
	GArray *collections;
	GArray *lifetimes; /* nullptr unless the caller sets it; then in the end by number */
	struct curve curve;
	uint64_t records, occupied, peak_occupied;
	uint64_t inexact; /* objects whose lifetime is not known */
	unsigned gaps;    /* places where records are missing; a late start is one */

	/* Whether every object has been known since `exact_from`. */
	bool is_exact;
	struct moment exact_from;

	/* Optional: called before each allocation, with its record, while the roots are known. */
	void (*before_allocation)(void *context, struct census *census,
				  const struct heap_step *step);
	void *context;

	struct merlin merlin;
	GHashTable *classes_by_id;
	struct heap_class *recent_classes[64];
	unsigned running; /* as struct collection's `outer` */
	uint64_t
		leaving; /* what the reachable bytes lose at the next allocation; may wrap around */
	bool is_in_gap, is_losing_track;
	GArray *swept;
	struct heap_step queue[CENSUS_QUEUE_SIZE]; /* of a heap too large for the cache */
	unsigned queued;
};

struct census *census_new(void);
void census_free(struct census *census);
/* May take effect as late as census_finish(). */
void census_take(struct census *census, const struct heap_step *step);
/* Records are missing before the next one. */
void census_gap(struct census *census);
void census_finish(struct census *census);

static inline struct heap_class *census_class(const struct census *census, uint32_t index)
{
	return census->classes->pdata[index];
}

/* The class's name, or else its id. To g_free(). */
char *heap_class_name(const struct heap_class *class);
/* The point with the most reachable bytes, or nullptr. */
const struct curve_point *census_peak(const struct census *census);
/* Those that have had an object, the most allocated bytes first. To g_ptr_array_unref(). */
GPtrArray *census_classes_by_bytes(const struct census *census);

static const unsigned lifetime_percents[] = { 50, 90, 99 };

/* 0 if there are no lifetimes. */
static inline uint64_t lifetime_percentile(const struct histogram *lifetimes, unsigned percent)
{
	return lifetimes->count
		       ? histogram_value(lifetimes, (lifetimes->count * percent + 99) / 100)
		       : 0;
}
