/* The analysis of malloc's records, for orders and damage that a real program rarely gives. */
#include "proto/heap/malloc_annotate.h"
#include "proto/output/format.h"
#include "tests/unit/reader_rig.h"

static struct thread *threads[2];
static struct malloc_profile *profile;
static struct sink *sink;

static void start(struct malloc_profile *new_profile, struct sink *new_sink)
{
	struct process *process = process_new(0, 100, "app");

	threads[0] = thread_new(process, 100, "main");
	threads[1] = thread_new(process, 101, "other");
	process_unref(process);
	profile = new_profile;
	sink = new_sink ? new_sink : &profile->sink;
}

static void put(int thread, uint64_t time, struct heap_record record)
{
	static uint8_t extras[HEAP_EXTRA_MAX];

	record.count = 4;
	sink->event(sink, &(struct event){ .kind = EVENT_INSTANT,
					   .time = time,
					   .thread = threads[thread],
					   .site = &site_annotations,
					   .extras = extras,
					   .extras_size = heap_record_write(extras, &record) });
}

#define PUT(thread, time, kind, ...) \
	put(thread, time, (struct heap_record){ .op = kind, .words = { __VA_ARGS__ } })

static void assert_live(uint64_t count, uint64_t bytes)
{
	ck_assert_uint_eq(profile->total.allocated.count - profile->total.freed.count, count);
	ck_assert_uint_eq(profile->total.held, bytes);
}

static void assert_last_stack(const char *name)
{
	ck_assert_str_eq(kept(malloc_stack_name(profile->stacks->pdata[profile->stacks->len - 1])),
			 name);
}

TEST(reuse_that_ties_with_the_free_keeps_the_new_block)
{
	start(malloc_profile_new(nullptr), nullptr);
	PUT(0, 1, MALLOC_ALLOC, 0x1000, 10);
	PUT(1, 2, MALLOC_ALLOC, 0x1000, 20);
	PUT(0, 2, MALLOC_FREE, 0x1000);
	assert_live(1, 20);
	PUT(1, 3, MALLOC_FREE, 0x1000);
	assert_live(0, 0);
	ck_assert_uint_eq(profile->total.peak, 20);
}

TEST(lost_records_leave_unknown_names_and_no_negative_sizes)
{
	start(malloc_profile_new(nullptr), nullptr);
	PUT(0, 1, MALLOC_FREE, 0x1000);
	PUT(0, 2, MALLOC_KEEP, 0x1000);
	PUT(0, 3, MALLOC_STACK, 8, 7, 3, 0x42);
	PUT(0, 4, MALLOC_ALLOC, 0x1000, 10, 8);
	PUT(0, 5, MALLOC_ALLOC, 0x1000, 20, 8);
	PUT(0, 6, MALLOC_FREE, 0x1000);
	assert_live(0, 0);
	assert_last_stack("[unknown];[unknown]+0x42");
}

TEST(random_blocks_add_up)
{
	static uint32_t sizes[20000];
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint64_t count = 0, bytes = 0, peak = 0;

	start(malloc_profile_new(nullptr), nullptr);
	for (uint64_t time = 1; time < 200000; time++) {
		uint64_t i = g_rand_int(random) % G_N_ELEMENTS(sizes),
			 address = 8 + i * (i % 2 ? 8 : 1 << 20);

		if (sizes[i]) {
			PUT(0, time, MALLOC_FREE, address);
			count--;
			bytes -= sizes[i];
			sizes[i] = 0;
		} else {
			sizes[i] = 1 + g_rand_int(random) % 1000;
			PUT(1, time, MALLOC_ALLOC, address, sizes[i]);
			count++;
			bytes += sizes[i];
			peak = MAX(peak, bytes);
		}
	}
	assert_live(count, bytes);
	ck_assert_uint_eq(profile->total.peak, peak);
}

static char *name_it(void *calls, const struct malloc_module *module, uint64_t address)
{
	++*(int *)calls;
	return g_strdup_printf("%s;%d", module->path, (int)address);
}

/* Pieces of any size; the name must reach the right record, in the middle of a batch. */
TEST(each_address_is_named_once_and_the_name_goes_into_the_copy)
{
	const struct format_options perfetto = { .kind = FORMAT_PERFETTO };
	struct format *recording = format_new(&perfetto), *copy = format_new(&perfetto);
	const struct read_options options = { .filter = FILTER_ALL };
	struct malloc_annotator *annotator;
	struct read_result result;
	int calls = 0;

	start(malloc_profile_new(nullptr), format_sink(recording));
	put(0, 1, (struct heap_record){ MALLOC_MODULE, 0, { 1, 2 }, { "id/app", 6 } });
	PUT(0, 2, MALLOC_STACK, 1, 0, 1, 7);
	PUT(0, 3, MALLOC_STACK, 2, 1, 1, 7);
	PUT(1, 4, MALLOC_STACK, 3, 2, 1, 8);
	PUT(0, 5, MALLOC_ALLOC, 0x1000, 10, 3);
	format_finish(recording, &(struct totals){ .events = 5 });

	g_string_truncate(format_out(copy), 0);
	annotator = malloc_annotator_new(format_encoder(copy), name_it, &calls);
	for (size_t i = 0; i < format_pending(recording); i++)
		ck_assert(read_stream_feed(annotator->stream, format_out(recording)->str + i, 1) ==
			  0);
	ck_assert_int_eq(read_stream_finish(annotator->stream, &result), 0);
	read_result_clear(&result);
	malloc_annotator_free(annotator);
	ck_assert_int_eq(calls, 2);

	save_bytes("copy", format_out(copy)->str, format_pending(copy));
	assert_contains(read_places("copy"), "#malloc: live bytes@5(app:100/:0) value=10");
	ck_assert_int_eq(read_traces(&(struct read_input){ "copy", open("copy", O_RDONLY) }, 1,
				     &options, &profile->sink, &result),
			 0);
	assert_last_stack("/app:7;/app:7;/app:8");
	ck_assert_uint_eq(profile->total.peak, 10);
	read_result_clear(&result);
	format_free(recording);
	format_free(copy);
}
