/* Heap records through a file's batches, and into their true order. */
#include "proto/heap/collected.h"
#include "proto/perfetto/heap_batch.h"
#include "tests/support/test.h"

enum {
	BATCH_HEAD = 9,
	RECORDS = 300
};

static struct heap_record random_record(GRand *random)
{
	static const uint64_t extremes[] = { 0, 1, 2, INT64_MAX, UINT64_C(1) << 63, UINT64_MAX };
	struct heap_record record = {
		.op = (unsigned)g_rand_int_range(random, 1, 4),
		.count = (unsigned)g_rand_int_range(random, 0, HEAP_WORDS_MAX + 1),
		.tail = { "tail", (size_t)g_rand_int_range(random, 0, 5) },
	};

	for (unsigned i = 0; i < record.count; i++)
		record.words[i] = extremes[g_rand_int_range(random, 0, G_N_ELEMENTS(extremes))];
	return record;
}

static GString *write_batch(void)
{
	g_autofree struct heap_batch_writer *writer = g_new0(struct heap_batch_writer, 1);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct encoder encoder = { .out = g_string_new(nullptr) };

	for (unsigned i = 0; i < RECORDS; i++) {
		struct heap_record record = random_record(random);

		heap_batch_write(writer, &encoder, i / 3 % 40, i * 7919 % 1000, &record);
	}
	return g_string_erase(encoder.out, 0, BATCH_HEAD);
}

TEST(batch_gives_back_any_words_times_and_threads)
{
	g_autofree struct heap_batch_reader *reader = g_new0(struct heap_batch_reader, 1);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GString) batch = write_batch();
	struct heap_record read;

	heap_batch_open(reader, (struct text){ batch->str, batch->len });
	for (unsigned i = 0; i < RECORDS; i++) {
		struct heap_record record = random_record(random);

		ck_assert_int_eq(heap_batch_read(reader, &read), 1);
		ck_assert_mem_eq(&read, &record, offsetof(struct heap_record, tail));
		ck_assert_uint_eq(read.tail.size, record.tail.size);
		ck_assert_uint_eq(reader->history.sequence_id, i / 3 % 40);
		ck_assert_uint_eq(reader->history.time, i * 7919 % 1000);
	}
	ck_assert_int_eq(heap_batch_read(reader, &read), 0);
}

TEST(batch_that_is_cut_short_is_read_no_further)
{
	g_autofree struct heap_batch_reader *reader = g_new0(struct heap_batch_reader, 1);
	g_autoptr(GString) batch = write_batch();

	for (size_t size = 1; size < 300; size++) {
		g_autofree char *copy = g_memdup2(batch->str, size);
		struct heap_record read;

		heap_batch_open(reader, (struct text){ copy, size });
		while (heap_batch_read(reader, &read) > 0)
			ck_assert(reader->at <= (uint8_t *)copy + size);
	}
}

/* All have the same time. */
static struct collected *collect(const struct heap_record *records, size_t count)
{
	struct process *process = process_new(0, 1, "runtime");
	struct event event = { .time = 5,
			       .thread = thread_new(process, 1, ""),
			       .kind = EVENT_INSTANT };
	struct collected *collected = collected_new(nullptr, nullptr);
	g_autofree uint8_t *extras = g_malloc(HEAP_EXTRA_MAX);

	event.extras = extras;
	for (size_t i = 0; i < count; i++) {
		event.extras_size = heap_record_write(extras, &records[i]);
		collected_take(collected, &event);
	}
	collected_finish(collected);
	thread_unref(event.thread);
	process_unref(process);
	return collected;
}

TEST(records_take_effect_by_their_places_and_not_as_they_come)
{
	static const struct heap_record records[] = {
		{ HEAP_ALLOC, 4, { 3, 0x100, 32, 1 }, { "", 0 } },
		{ HEAP_FREE, 2, { 2, 0x100 }, { "", 0 } },
		{ HEAP_NEW, 1, { 0 }, { "main", 4 } },
		{ HEAP_ALLOC, 4, { 1, 0x100, 16, 1 }, { "", 0 } },
	};
	struct collected *collected = collect(records, G_N_ELEMENTS(records));
	const struct census *census = collected_census(collected, 0);

	ck_assert(census->is_exact && census->gaps == 0);
	ck_assert_uint_eq(census->occupied, 32);
	collected_free(collected);
}

/* As a damaged file may hold them. */
TEST_REPEAT(records_that_make_no_sense_are_counted_and_do_no_harm, 4)
{
	enum {
		COUNT = 100000
	};
	g_autofree struct heap_record *records = g_new(struct heap_record, COUNT);
	g_autoptr(GRand) random = g_rand_new_with_seed((uint32_t)_i);
	struct collected *collected;
	const struct census *census;
	uint64_t allocations = 0;

	for (unsigned i = 0; i < COUNT; i++) {
		records[i] = (struct heap_record){ (unsigned)g_rand_int_range(random, HEAP_CLASS,
									      HEAP_DELETE),
						   4,
						   { i },
						   { "", 0 } };
		for (unsigned word = 1; word < 4; word++)
			records[i].words[word] = (uint64_t)g_rand_int_range(random, 0, 8 << _i * 3);
		allocations += records[i].op == HEAP_ALLOC;
	}
	collected = collect(records, COUNT);
	census = collected_census(collected, 0);
	for (uint32_t i = 0; i < census->classes->len; i++)
		allocations -= census_class(census, i)->allocations;
	ck_assert_uint_eq(allocations, 0);
	ck_assert_uint_eq(census->merlin.objects.end, 0);
	collected_free(collected);
}

/* Too large for the cache, so that its records are queued. Every other object is garbage at once.
 */
TEST(large_heap_has_every_lifetime)
{
	enum {
		COUNT = 100001
	};
	struct census *census = census_new();

	census->lifetimes = g_array_new(false, false, sizeof(struct lifetime));
	census_take(census, &(struct heap_step){ .op = HEAP_NEW });
	for (uint64_t i = 1; i <= COUNT; i++) {
		uint64_t kept = 16 * ((i - 2) | 1); /* the end of a list of the odd ones */

		census_take(census, &(struct heap_step){ i, { { kept } }, HEAP_ROOT });
		census_take(census, &(struct heap_step){ i, { { 16 * i, 16, 1 } }, HEAP_ALLOC });
		if (i > 1)
			census_take(census,
				    &(struct heap_step){ i, { { 16 * i, 8, kept } }, HEAP_STORE });
	}
	census_take(census, &(struct heap_step){ COUNT, { { 0, UINT64_MAX } }, HEAP_FREE_RANGE });
	census_finish(census);

	ck_assert_uint_eq(census->lifetimes->len, COUNT);
	for (uint64_t i = 1; i <= COUNT; i++) {
		struct lifetime one = g_array_index(census->lifetimes, struct lifetime, i - 1);

		if (!one.is_exact || !one.is_freed ||
		    one.last_reachable.allocation != (i % 2 ? COUNT : i))
			ck_abort_msg("object %d", (int)i);
	}
	census_free(census);
}
