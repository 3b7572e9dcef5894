#include "proto/heap/collected.h"

#include "proto/event/text.h"
#include "shm/hash.h"

#define PLACE_MASK ((UINT64_C(1) << HEAP_ID_SHIFT) - 1)

enum {
	/* A thread may be held up with a record in hand. After this many others it counts as lost.
	 */
	PATIENCE = 2 * 1024 * 1024,
	/* A file's first and last records have neighbours on the other side of the cut. */
	FRINGE = 64,
};

struct heap {
	struct key {
		struct process *process; /* a reference; nullptr once the heap is finished */
		uint64_t id;
	} key;
	struct census *census;
	size_t index;

	uint64_t next;           /* the place of the record whose turn it is */
	struct heap_step *early; /* by place, a ring; an op of 0 is a hole */
	size_t ring_size, early_count;
};

struct collected {
	GPtrArray *heaps;
	GHashTable *unfinished;
	struct heap *recent;
	GStringChunk *names;
	bool has_losses;
	void (*on_new)(void *context, struct census *census, size_t index);
	void *context;
};

static unsigned hash_key(const void *data)
{
	const struct key *key = data;

	return (unsigned)hash_word(hash_word(0, (uintptr_t)key->process), key->id);
}

static int keys_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct key)) == 0;
}

static void heap_free(void *data)
{
	struct heap *heap = data;

	g_clear_pointer(&heap->key.process, process_unref);
	census_free(heap->census);
	g_free(heap->early);
	g_free(heap);
}

struct collected *collected_new(void (*on_new)(void *context, struct census *census, size_t index),
				void *context)
{
	struct collected *collected = g_new(struct collected, 1);

	*collected = (struct collected){
		.heaps = g_ptr_array_new_with_free_func(heap_free),
		.unfinished = g_hash_table_new(hash_key, keys_equal),
		.names = g_string_chunk_new(1024),
		.on_new = on_new,
		.context = context,
	};
	return collected;
}

void collected_free(struct collected *collected)
{
	if (!collected)
		return;
	g_hash_table_unref(collected->unfinished);
	g_ptr_array_unref(collected->heaps);
	g_string_chunk_free(collected->names);
	g_free(collected);
}

size_t collected_count(const struct collected *collected)
{
	return collected->heaps->len;
}

struct census *collected_census(const struct collected *collected, size_t index)
{
	return ((struct heap *)collected->heaps->pdata[index])->census;
}

static struct heap *add_heap(struct collected *collected, struct key key, uint64_t place)
{
	struct heap *heap = g_new(struct heap, 1);

	*heap = (struct heap){ .key = key,
			       .census = census_new(),
			       .index = collected->heaps->len,
			       .next = place < FRINGE ? 0 : place };
	process_ref(key.process);
	heap->census->pid = key.process->pid;
	heap->census->process_name = g_strdup(key.process->name);
	g_ptr_array_add(collected->heaps, heap);
	g_hash_table_add(collected->unfinished, heap);
	if (collected->on_new)
		collected->on_new(collected->context, heap->census, heap->index);
	if (heap->next > 0)
		census_gap(heap->census);
	return heap;
}

static struct heap_step *early_step(const struct heap *heap, uint64_t place)
{
	return &heap->early[place & (heap->ring_size - 1)];
}

static void take_those_in_turn(struct heap *heap)
{
	for (; heap->early_count > 0 && early_step(heap, heap->next)->op; heap->next++) {
		census_take(heap->census, early_step(heap, heap->next));
		early_step(heap, heap->next)->op = 0;
		heap->early_count--;
	}
}

/* Some record is waiting. */
static void give_up_on_hole(struct heap *heap)
{
	census_gap(heap->census);
	while (!early_step(heap, heap->next)->op)
		heap->next++;
	take_those_in_turn(heap);
}

static void widen_ring(struct heap *heap, uint64_t place)
{
	struct heap old = *heap;

	heap->ring_size = (size_t)1 << g_bit_storage(MAX(place - heap->next, FRINGE));
	heap->early = g_new0(struct heap_step, heap->ring_size);
	for (uint64_t i = old.next; i < old.next + old.ring_size; i++)
		*early_step(heap, i) = *early_step(&old, i);
	g_free(old.early);
}

static void take_out_of_turn(struct heap *heap, uint64_t place, const struct heap_step *step)
{
	while (heap->early_count > 0 && place > heap->next && place - heap->next >= PATIENCE)
		give_up_on_hole(heap);
	if (place < heap->next)
		return;
	if (place - heap->next >= PATIENCE) {
		census_gap(heap->census);
		heap->next = place;
	}

	if (place - heap->next >= heap->ring_size)
		widen_ring(heap, place);
	heap->early_count += !early_step(heap, place)->op;
	*early_step(heap, place) = *step;
	take_those_in_turn(heap);
}

static const char *keep_name(struct collected *collected, struct text name)
{
	g_autofree char *valid = text_make_valid(name);

	return g_string_chunk_insert_const(collected->names, valid);
}

size_t collected_take(struct collected *collected, const struct event *event)
{
	struct heap *heap = collected->recent;
	struct heap_record record;
	struct heap_step step;
	struct key key;
	uint64_t place;

	if (!heap_record_read(event, &record) || !heap_record_is_collected(&record)) {
		collected->has_losses |= event->site == &site_events_lost;
		return 0;
	}

	key = (struct key){ event->thread->process, heap_record_heap_id(&record) };
	place = record.words[0] & PLACE_MASK;
	if (G_UNLIKELY(!heap || !keys_equal(&heap->key, &key))) {
		heap = g_hash_table_lookup(collected->unfinished, &key);
		collected->recent = heap = heap ? heap : add_heap(collected, key, place);
	}

	step = (struct heap_step){ .ns = event->time,
				   .words = { record.words[1], record.words[2], record.words[3] },
				   .op = record.op };
	if (G_UNLIKELY(record.op <= HEAP_CLASS || record.op == HEAP_GC_BEGIN))
		step.name = keep_name(collected, record.tail);

	if (G_LIKELY(place == heap->next && heap->early_count == 0)) {
		heap->next++;
		census_take(heap->census, &step);
	} else {
		take_out_of_turn(heap, place, &step);
	}
	return heap->index + 1;
}

static void finish_heap(struct collected *collected, struct heap *heap)
{
	size_t dispensable = collected->has_losses ? 0 : FRINGE;

	while (heap->early_count > (heap->census->records > 0 ? dispensable : 0))
		give_up_on_hole(heap);
	g_clear_pointer(&heap->early, g_free);
	census_finish(heap->census);
	g_clear_pointer(&heap->key.process, process_unref);
}

/* Of the process, or of all if it is nullptr. */
static void finish_heaps(struct collected *collected, const struct process *process)
{
	GHashTableIter heaps;
	void *data;

	for (g_hash_table_iter_init(&heaps, collected->unfinished);
	     g_hash_table_iter_next(&heaps, &data, nullptr);) {
		struct heap *heap = data;

		if (process && heap->key.process != process)
			continue;
		g_hash_table_iter_remove(&heaps);
		finish_heap(collected, heap);
	}
}

void collected_process_gone(struct collected *collected, const struct process *process)
{
	finish_heaps(collected, process);
}

void collected_finish(struct collected *collected)
{
	finish_heaps(collected, nullptr);
}
