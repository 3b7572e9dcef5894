#include "proto/read/sorter.h"

#include "proto/read/ranking.h"
#include "proto/text/append.h"

enum {
	BATCH_SIZE = 8 * 1024 * 1024,
	WRITE_SIZE = 256 * 1024,
	READ_SIZE = 16 * 1024, /* for each run */
};

/*
 * Most of an item is zeros. So what is stored is a bit for each word that is not, then those
 * words, and then the item's extras. Nothing is aligned.
 */
struct stored {
	uint64_t rank;
	struct item item;
};

enum {
	STORED_WORDS = sizeof(struct stored) / sizeof(uint64_t),
	MASK_SIZE = sizeof(uint32_t),
};

G_STATIC_ASSERT(STORED_WORDS <= 8 * MASK_SIZE && sizeof(struct stored) % sizeof(uint64_t) == 0);

struct sort_key {
	int64_t time;
	uint64_t rank;
	uint32_t at, size; /* in the batch */
};

/* A batch that has been sorted and written. */
struct run {
	struct stored head;
	const uint8_t *extras; /* of `head` */
	uint64_t start, next, end;
	GString *buffer;
	size_t at;
};

struct sorter {
	struct scratch *scratch;
	GString *batch;
	GArray *keys;
	GPtrArray *runs, *heap;
	unsigned next_key; /* if there are no runs */
	bool has_taken;    /* the head of the heap's first */
	int error;
};

static void pack(GString *out, const struct stored *stored)
{
	uint8_t *start = (uint8_t *)string_reserve(out, MASK_SIZE + sizeof(*stored));
	uint8_t *at = start + MASK_SIZE;
	uint32_t mask = 0;

	for (size_t i = 0; i < STORED_WORDS; i++) {
		uint64_t word = load64((const uint8_t *)stored + i * sizeof(word));

		store64(at, word);
		at += word ? sizeof(word) : 0;
		mask |= (uint32_t)(word != 0) << i;
	}
	store32(start, mask);
	string_commit(out, (char *)at);
}

static size_t packed_size(const uint8_t *at)
{
	return MASK_SIZE + (size_t)__builtin_popcount(load32(at)) * sizeof(uint64_t);
}

/* Returns where the extras are. */
static const uint8_t *unpack(const uint8_t *at, struct stored *ret)
{
	static const struct stored empty;
	uint32_t mask = load32(at);

	*ret = empty;
	for (at += MASK_SIZE; mask; mask &= mask - 1, at += sizeof(uint64_t))
		store64((uint8_t *)ret + (size_t)__builtin_ctz(mask) * sizeof(uint64_t),
			load64(at));
	return at;
}

static void free_run(void *pointer)
{
	struct run *run = pointer;

	g_string_free(run->buffer, true);
	g_free(run);
}

struct sorter *sorter_new(struct scratch *scratch)
{
	struct sorter *sorter = g_new(struct sorter, 1);

	*sorter = (struct sorter){
		.scratch = scratch,
		.batch = g_string_new(nullptr),
		.keys = g_array_new(false, false, sizeof(struct sort_key)),
		.runs = g_ptr_array_new_with_free_func(free_run),
		.heap = g_ptr_array_new(),
	};
	return sorter;
}

void sorter_free(struct sorter *sorter)
{
	g_string_free(sorter->batch, true);
	g_array_unref(sorter->keys);
	g_ptr_array_unref(sorter->runs);
	g_ptr_array_unref(sorter->heap);
	g_free(sorter);
}

static int compare_keys(const void *a, const void *b)
{
	const struct sort_key *left = a, *right = b;

	if (left->time != right->time)
		return left->time < right->time ? -1 : 1;
	return (left->rank > right->rank) - (left->rank < right->rank);
}

/* Most writers' events are in order already. */
static void sort_keys(GArray *keys)
{
	const struct sort_key *all = (void *)keys->data;

	for (unsigned i = 1; i < keys->len; i++)
		if (compare_keys(&all[i - 1], &all[i]) > 0) {
			g_array_sort(keys, compare_keys);
			return;
		}
}

static void write_run(struct sorter *sorter)
{
	g_autoptr(GString) out = g_string_sized_new(2 * (size_t)WRITE_SIZE);
	struct run *run = g_new0(struct run, 1);
	GArray *keys = sorter->keys;

	sort_keys(keys);
	run->start = sorter->scratch->size;
	for (unsigned i = 0; i < keys->len && sorter->error == 0; i++) {
		const struct sort_key *key = &g_array_index(keys, struct sort_key, i);

		append_bytes(out, sorter->batch->str + key->at, key->size);
		if (out->len >= WRITE_SIZE || i + 1 == keys->len) {
			sorter->error = scratch_append(sorter->scratch, out->str, out->len);
			out->len = 0;
		}
	}
	run->end = sorter->scratch->size;
	run->buffer = g_string_new(nullptr);
	g_ptr_array_add(sorter->runs, run);
	g_array_set_size(keys, 0);
	sorter->batch->len = 0;
}

void sorter_add(struct sorter *sorter, const struct item *item, uint64_t rank)
{
	struct stored stored = { rank, *item };
	GString *batch = sorter->batch;
	struct sort_key key = { (int64_t)item->event.time, rank, (uint32_t)batch->len, 0 };

	stored.item.event.extras = nullptr;
	pack(batch, &stored);
	if (item->event.extras_size > 0)
		append_bytes(batch, item->event.extras, item->event.extras_size);
	key.size = (uint32_t)batch->len - key.at;
	g_array_append_val(sorter->keys, key);
	if (batch->len + sorter->keys->len * sizeof(key) >= BATCH_SIZE - WRITE_SIZE)
		write_run(sorter);
}

void sorter_seal(struct sorter *sorter, bool leave_memory)
{
	if (sorter->runs->len == 0 && (!leave_memory || sorter->batch->len <= READ_SIZE)) {
		sort_keys(sorter->keys);
		return;
	}

	write_run(sorter);
	g_string_free(sorter->batch, true);
	sorter->batch = g_string_new(nullptr);
	g_free(g_array_steal(sorter->keys, nullptr));
}

/* Whether the buffer has `size` bytes from `at` on. */
static bool fill(struct sorter *sorter, struct run *run, size_t size)
{
	GString *buffer = run->buffer;
	size_t kept = buffer->len - run->at, wanted;

	if (G_LIKELY(kept >= size))
		return true;
	if (run->next == run->end || sorter->error < 0)
		return false;

	wanted = MIN(MAX(size, READ_SIZE - 1) - kept, run->end - run->next);
	g_string_set_size(g_string_erase(buffer, 0, (gssize)run->at), kept + wanted);
	sorter->error = scratch_read(sorter->scratch, run->next, buffer->str + kept, wanted);
	run->at = 0;
	run->next += wanted;
	return sorter->error == 0;
}

static const uint8_t *unread(const struct run *run)
{
	return (const uint8_t *)run->buffer->str + run->at;
}

static bool advance(struct sorter *sorter, struct run *run)
{
	if (!fill(sorter, run, MASK_SIZE) || !fill(sorter, run, packed_size(unread(run))))
		return false;
	run->at += (size_t)(unpack(unread(run), &run->head) - unread(run));

	if (!fill(sorter, run, run->head.item.event.extras_size))
		return false;
	run->extras = unread(run);
	run->at += run->head.item.event.extras_size;
	return true;
}

static bool run_is_before(const void *a, const void *b)
{
	const struct run *left = a, *right = b;

	if (left->head.item.event.time != right->head.item.event.time)
		return (int64_t)left->head.item.event.time < (int64_t)right->head.item.event.time;
	return left->head.rank != right->head.rank ? left->head.rank < right->head.rank
						   : left->start < right->start;
}

void sorter_rewind(struct sorter *sorter)
{
	sorter->next_key = 0;
	sorter->has_taken = false;
	g_ptr_array_set_size(sorter->heap, 0);
	for (unsigned i = 0; i < sorter->runs->len; i++) {
		struct run *run = sorter->runs->pdata[i];

		run->next = run->start;
		run->at = run->buffer->len = 0;
		if (advance(sorter, run))
			g_ptr_array_add(sorter->heap, run);
	}
	ranking_make(sorter->heap, run_is_before);
}

bool sorter_next(struct sorter *sorter, struct item *ret)
{
	GPtrArray *heap = sorter->heap;
	const struct run *run;

	if (sorter->next_key < sorter->keys->len) {
		size_t at = g_array_index(sorter->keys, struct sort_key, sorter->next_key++).at;
		struct stored stored;
		const uint8_t *extras = unpack((const uint8_t *)sorter->batch->str + at, &stored);

		*ret = stored.item;
		item_set_extras(ret, extras);
		return true;
	}

	if (sorter->has_taken)
		ranking_update(heap, advance(sorter, heap->pdata[0]), run_is_before);
	sorter->has_taken = heap->len > 0;
	if (heap->len == 0)
		return false;

	run = heap->pdata[0];
	*ret = run->head.item;
	item_set_extras(ret, run->extras);
	return true;
}

int sorter_error(const struct sorter *sorter)
{
	return sorter->error;
}
