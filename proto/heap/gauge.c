#include "proto/heap/gauge.h"

#include "proto/heap/addresses.h"
#include "proto/heap/record.h"
#include "shm/clock.h"

#define INTERVAL_NS (250 * NS_PER_US)

enum {
	HEAPS_MAX = 256,
	RECORDS_PER_CHECK = 1024,
	/* Of pages that ranges may look for, so that no program can stall the daemon with them. */
	LOOKS_AT_FIRST = 16 * 1024 * 1024,
	LOOKS_PER_RECORD = 32,
	PAGES_MAX = 256 * 1024, /* of all heaps: 70 MiB, for 128 MiB of small objects */
};

struct level {
	const struct process *process;
	uint64_t id;
	char *name;
	struct addresses sizes; /* each one more than the object's */
	uint64_t bytes, due;
	bool is_announcing;
};

struct gauge {
	GPtrArray *levels; /* the one used last comes first */
	GArray *freed;
	uint64_t records, looks;
};

static void level_free(void *data)
{
	struct level *level = data;

	addresses_free(&level->sizes);
	g_free(level->name);
	g_free(level);
}

struct gauge *gauge_new(void)
{
	struct gauge *gauge = g_new(struct gauge, 1);

	*gauge = (struct gauge){ .levels = g_ptr_array_new_with_free_func(level_free),
				 .freed = g_array_new(false, false, sizeof(uint32_t)) };
	return gauge;
}

void gauge_free(struct gauge *gauge)
{
	if (!gauge)
		return;
	g_ptr_array_unref(gauge->levels);
	g_array_unref(gauge->freed);
	g_free(gauge);
}

void gauge_forget_process(struct gauge *gauge, const struct process *process)
{
	for (unsigned i = gauge->levels->len; i-- > 0;)
		if (((struct level *)gauge->levels->pdata[i])->process == process)
			g_ptr_array_remove_index_fast(gauge->levels, i);
}

static struct level *find_level(struct gauge *gauge, const struct process *process, uint64_t id)
{
	void **levels = gauge->levels->pdata;

	for (unsigned i = 0; i < gauge->levels->len; i++) {
		struct level *level = levels[i];

		if (level->process == process && level->id == id) {
			levels[i] = levels[0];
			return levels[0] = level;
		}
	}
	return nullptr;
}

static struct level *add_level(struct gauge *gauge, const struct process *process,
			       const struct heap_record *record)
{
	struct level *level = g_new(struct level, 1);

	*level = (struct level){
		.process = process,
		.id = heap_record_heap_id(record),
		.name = g_strdup_printf("%.*s: heap size", (int)MIN(record->tail.size, NAME_SIZE),
					record->tail.bytes),
		.is_announcing = record->op == HEAP_EPOCH,
	};
	addresses_init(&level->sizes);
	g_ptr_array_add(gauge->levels, level);
	return level;
}

static void subtract(struct level *level, uint32_t entry)
{
	level->bytes -= entry - (entry != 0);
}

static void apply(struct gauge *gauge, struct level *level, const struct heap_record *record)
{
	const uint64_t *words = record->words;
	uint32_t entry;

	switch (record->op) {
	case HEAP_ALLOC:
	case HEAP_PREEXISTING:
		entry = (uint32_t)MIN(words[2], UINT32_MAX - 1) + 1;
		level->bytes += entry - 1;
		subtract(level, addresses_put(&level->sizes, words[1], entry));
		break;
	case HEAP_COPY:
	case HEAP_PROMOTE:
		entry = addresses_take(&level->sizes, words[1]);
		if (entry)
			subtract(level, addresses_put(&level->sizes, words[2], entry));
		break;
	case HEAP_FREE:
		subtract(level, addresses_take(&level->sizes, words[1]));
		break;
	case HEAP_FREE_RANGE:
		gauge->looks +=
			addresses_take_range(&level->sizes, words[1], words[2], gauge->freed);
		for (unsigned i = 0; i < gauge->freed->len; i++)
			subtract(level, g_array_index(gauge->freed, uint32_t, i));
		break;
	case HEAP_DELETE:
		level->bytes = 0;
		break;
	default:
		break;
	}
}

static bool is_over_limit(const struct gauge *gauge)
{
	size_t pages = 0;

	for (unsigned i = 0; i < gauge->levels->len; i++)
		pages += ((struct level *)gauge->levels->pdata[i])->sizes.n_pages;
	return pages > PAGES_MAX;
}

void gauge_take(struct gauge *gauge, const struct event *event, struct sink *sink)
{
	const struct process *process = event->thread->process;
	struct heap_record record;
	struct level *level;
	bool is_boundary;

	if (!heap_record_read(event, &record) || !heap_record_is_collected(&record) ||
	    (record.op >= HEAP_STORE && record.op <= HEAP_RELEASE))
		return;

	level = find_level(gauge, process, heap_record_heap_id(&record));
	if (record.op == HEAP_NEW || record.op == HEAP_EPOCH) {
		if (level)
			g_ptr_array_remove_fast(gauge->levels, level);
		level = gauge->levels->len < HEAPS_MAX ? add_level(gauge, process, &record)
						       : nullptr;
	}
	if (!level)
		return;

	apply(gauge, level, &record);
	is_boundary = record.op >= HEAP_GC_BEGIN;
	level->is_announcing &= record.op != HEAP_ALLOC && !is_boundary;
	if (!level->is_announcing && (is_boundary || event->time >= level->due)) {
		level->due = event->time + INTERVAL_NS;
		heap_send_counter(sink, event, event->time, level->name, level->bytes);
	}
	if (record.op == HEAP_DELETE || record.op == HEAP_SKIPPED ||
	    (record.op == HEAP_FREE_RANGE &&
	     gauge->looks > LOOKS_AT_FIRST + gauge->records * LOOKS_PER_RECORD) ||
	    (++gauge->records % RECORDS_PER_CHECK == 0 && is_over_limit(gauge)))
		g_ptr_array_remove_fast(gauge->levels, level);
}
