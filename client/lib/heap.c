/*
 * <tracedd_heap.h>. Each record takes the heap's next number, which puts threads in their true
 * order whatever their clocks say, and shows exactly where records are missing.
 */
#include <errno.h>
#include <stdlib.h>
#include <tracedd_heap.h>

#include "client/lib/site.h"
#include "client/lib/text.h"
#include "client/lib/thread.h"
#include "shm/heap_record.h"

enum {
	NAME_MAX_SIZE = 255,
	WORDS = 4,
	TEXT_START = RECORD_PAYLOAD_HEAD + 4 + 2,
	/* An announcement that can wait does so for this many times its own records. */
	RENEWAL_RATIO = 4,
	RENEWAL_LEAST = 256,
};

enum {
	HAS_SKIPPED = 1,
	IS_ANNOUNCING = 2, /* until the next allocation */
};

struct tracedd_heap {
	_Atomic uint64_t place; /* of the next record */
	_Atomic unsigned flags;

	/* When and why the epoch began. */
	_Atomic uint64_t epoch, epoch_place, generations;
	_Atomic uint32_t forgotten;
	_Atomic uint64_t renewal_place; /* from here on, another is affordable */
	char name[NAME_SIZE];
};

#define SITE(kind, name) { "", 0, HEAP_CATEGORY, name, nullptr, 0, kind }

static struct tracedd_site record_site = SITE(TRACEDD_KIND_INSTANT, "heap record");
static struct tracedd_site begin_site = SITE(TRACEDD_KIND_BEGIN, "collection");
static struct tracedd_site end_site = SITE(TRACEDD_KIND_END, "");

static uint64_t take_place(struct tracedd_heap *heap)
{
	return atomic_fetch_add_explicit(&heap->place, 1, memory_order_relaxed);
}

[[gnu::cold]] static void write_slowly(unsigned op, const uint64_t *words, unsigned count,
				       const char *name)
{
	uint8_t text[HEAP_RECORD_HEAD + WORDS * sizeof(uint64_t) + NAME_MAX_SIZE + 1];
	char *tail = (char *)heap_record_put(text, op, words, count);
	char *end = text_copy(tail, name, NAME_MAX_SIZE) - 1;

	tracedd_emit_fixed_(&record_site,
			    &(struct tracedd_extra){ .type = EXTRA_HEAP,
						     .size = (uint32_t)(end - (char *)text),
						     .value.text = (char *)text },
			    1);
}

/* Whether to write a record now. A call that is not recorded leaves a mark before the next. */
[[gnu::noinline]] static bool prepare(struct tracedd_heap *heap)
{
	if (!heap)
		return false;

	if (!tracedd_on_(&record_site)) {
		if (!(heap->flags & HAS_SKIPPED))
			heap->flags |= HAS_SKIPPED;
		return false;
	}
	if ((heap->flags & HAS_SKIPPED) &&
	    (atomic_fetch_and(&heap->flags, ~(unsigned)HAS_SKIPPED) & HAS_SKIPPED)) {
		write_slowly(HEAP_SKIPPED, &(uint64_t){ take_place(heap) }, 1, nullptr);
		heap->generations = 0;
	}
	return true;
}

[[gnu::cold]] static void record_named(struct tracedd_heap *heap, unsigned op, uint64_t id,
				       const char *name)
{
	if (prepare(heap))
		write_slowly(op, (uint64_t[]){ take_place(heap), id }, op == HEAP_CLASS ? 2 : 1,
			     name);
}

static void note_allocation(struct tracedd_heap *heap)
{
	uint64_t place = heap->place;

	if (atomic_fetch_and(&heap->flags, ~(unsigned)IS_ANNOUNCING) & IS_ANNOUNCING)
		heap->renewal_place =
			place + (place - heap->epoch_place) * RENEWAL_RATIO + RENEWAL_LEAST;
}

[[gnu::noinline]] static void write_words_slowly(uint64_t place, uint64_t a, uint64_t b, uint64_t c,
						 unsigned op, unsigned count)
{
	write_slowly(op, (uint64_t[]){ place, a, b, c }, count, nullptr);
}

/* As emit_in_place() in emit.c, for a layout that is known. The first `count` words count. */
[[gnu::noinline]] static void write_words(struct tracedd_heap *heap, uint64_t a, uint64_t b,
					  uint64_t c, unsigned op, unsigned count)
{
	struct thread_state *thread = this_thread.state;
	uint64_t place = take_place(heap), id = site_id(&record_site), delta;
	uint64_t size = HEAP_RECORD_HEAD + count * sizeof(uint64_t);
	struct block *block;
	uint8_t *record, *at;

	if (!thread_enter_in_place(thread, THIS_FRAME, site_generation(id), CLOCK_KIND_COUNTER,
				   TEXT_START + HEAP_RECORD_HEAD + WORDS * sizeof(uint64_t),
				   &delta)) {
		/* The slow way starts deeper in the stack, from where it could not tell. */
		if (thread->phase != THREAD_IDLE)
			(void)thread_recover(thread, THIS_FRAME);
		write_words_slowly(place, a, b, c, op, count);
		return;
	}

	block = thread->writer.block;
	record = writer_cursor(&thread->writer);
	at = record_put_head(record, (uint32_t)id | TAG_PAYLOAD, delta);
	at = store16(at, (uint16_t)(TEXT_START - RECORD_PAYLOAD_HEAD + size));
	at = store16(store32(at, EXTRA_HEAP), (uint16_t)size);
	*at++ = (uint8_t)op;
	*at++ = (uint8_t)count;
	store64(store64(store64(store64(at, place), a), b), c);
	writer_publish(&thread->writer, block, record + TEXT_START + size);
	thread_leave(thread);
}

[[gnu::noinline]] static void record_carefully(struct tracedd_heap *heap, uint64_t a, uint64_t b,
					       uint64_t c, unsigned op, unsigned count)
{
	if (!prepare(heap))
		return;
	if (op == HEAP_ALLOC)
		note_allocation(heap);
	write_words(heap, a, b, c, op, count);
}

[[gnu::noinline]] static void record(struct tracedd_heap *heap, uint64_t a, uint64_t b, uint64_t c,
				     unsigned op, unsigned count)
{
	char state = TRACEDD_SWITCH_(&record_site);
	unsigned flags = heap ? atomic_load_explicit(&heap->flags, memory_order_relaxed) : ~0u;

	if (likely(state == SWITCH_ON && !flags))
		write_words(heap, a, b, c, op, count);
	else if (state != SWITCH_OFF || !(flags & HAS_SKIPPED))
		record_carefully(heap, a, b, c, op, count);
}

tracedd_heap *tracedd_heap_new(const char *name)
{
	static _Atomic uint64_t last_id;
	int saved_errno = errno;
	struct tracedd_heap *heap = calloc(1, sizeof(*heap));

	errno = saved_errno;
	if (!heap)
		return nullptr;

	atomic_init(&heap->place, ++last_id << HEAP_ID_SHIFT);
	text_copy(heap->name, name, NAME_SIZE - 1);
	record_named(heap, HEAP_NEW, 0, heap->name);
	return heap;
}

void tracedd_heap_delete(tracedd_heap *heap)
{
	int saved_errno = errno;

	record_named(heap, HEAP_DELETE, 0, nullptr);
	free(heap);
	errno = saved_errno;
}

/*
 * New patterns or a new region may mean a new session, which must hear of the heap at once. When
 * a session has only lost or dropped its past, it can wait until announcing is a small part.
 */
uint64_t tracedd_heap_epoch(tracedd_heap *heap)
{
	const struct process_state *process = prepare(heap) ? process_state() : nullptr;
	const struct region_header *header = process_header(process);
	uint64_t generations;
	uint32_t forgotten;

	if (!header)
		return 0;

	generations = (uint64_t)process->generation << 32 | header->generation;
	forgotten = header->forgotten;
	/* Of threads that get here together, the one that swaps the reason away does it. */
	if ((heap->generations != generations &&
	     atomic_exchange(&heap->generations, generations) != generations) ||
	    (heap->forgotten != forgotten && heap->place >= heap->renewal_place &&
	     atomic_exchange(&heap->forgotten, forgotten) != forgotten)) {
		heap->forgotten = forgotten;
		heap->renewal_place = UINT64_MAX;
		heap->epoch_place = heap->place;
		heap->flags |= IS_ANNOUNCING;
		record_named(heap, HEAP_EPOCH, 0, heap->name);
		heap->epoch++;
	}
	return heap->epoch;
}

/* The parentheses keep the header's macros away. */
void(tracedd_heap_class)(tracedd_heap *heap, uint64_t id, const char *name)
{
	record_named(heap, HEAP_CLASS, id, name);
}

void(tracedd_heap_alloc)(tracedd_heap *heap, uintptr_t object, size_t size, uint64_t class_id)
{
	record(heap, object, size, class_id, HEAP_ALLOC, 4);
}

void(tracedd_heap_preexisting)(tracedd_heap *heap, uintptr_t object, size_t size, uint64_t class_id)
{
	record(heap, object, size, class_id, HEAP_PREEXISTING, 4);
}

void(tracedd_heap_store)(tracedd_heap *heap, uintptr_t object, uintptr_t slot, uintptr_t value)
{
	record(heap, object, slot - object, value, HEAP_STORE, 4);
}

void(tracedd_heap_root)(tracedd_heap *heap, uintptr_t object)
{
	record(heap, object, 0, 0, HEAP_ROOT, 2);
}

void(tracedd_heap_hold)(tracedd_heap *heap, uintptr_t object, uint64_t scope)
{
	record(heap, object, scope, 0, HEAP_HOLD, 3);
}

void(tracedd_heap_release)(tracedd_heap *heap, uint64_t scope)
{
	record(heap, scope, 0, 0, HEAP_RELEASE, 2);
}

void(tracedd_heap_copy)(tracedd_heap *heap, uintptr_t from, uintptr_t to)
{
	record(heap, from, to, 0, HEAP_COPY, 3);
}

void(tracedd_heap_promote)(tracedd_heap *heap, uintptr_t from, uintptr_t to)
{
	record(heap, from, to, 0, HEAP_PROMOTE, 3);
}

void(tracedd_heap_free)(tracedd_heap *heap, uintptr_t object)
{
	record(heap, object, 0, 0, HEAP_FREE, 2);
}

void(tracedd_heap_free_range)(tracedd_heap *heap, uintptr_t start, uintptr_t end)
{
	record(heap, start, end, 0, HEAP_FREE_RANGE, 3);
}

void tracedd_heap_gc_begin(tracedd_heap *heap, const char *name)
{
	struct tracedd_extra extra = TRACEDD_NAME(name);

	if (heap)
		tracedd_emit(&begin_site, &extra, name != nullptr);
	record_named(heap, HEAP_GC_BEGIN, 0, name ? name : begin_site.name_);
}

void tracedd_heap_gc_end(tracedd_heap *heap)
{
	record_named(heap, HEAP_GC_END, 0, nullptr);
	if (heap)
		tracedd_emit(&end_site, nullptr, 0);
}
