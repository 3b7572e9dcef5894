/*
 * Trace files into the reader, and from there into both encoders. The first byte picks options,
 * and whether the rest is one file or two.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/output/format.h"
#include "proto/read/read.h"
#include "tests/fuzz/support/fuzz.h"

enum {
	TO_JSON = 1,
	ANY_ORDER = 2,
	PICKY = 4,
	WINDOW = 8,
	TWO_FILES = 16,
};

static const char separator[] = "-next-";

static const char sample[] =
	"{\"beginningOfTime\":5,\"traceEvents\":["
	"{\"ph\":\"M\",\"pid\":1,\"tid\":2,\"name\":\"thread_name\",\"args\":{\"name\":\"t\"}},"
	"{\"ph\":\"X\",\"ts\":2.5,\"dur\":1,\"tts\":1,\"tdur\":1,\"pid\":1,\"tid\":2,\"name\":"
	"\"x\"},"
	"{\"ph\":\"X\",\"ts\":3,\"dur\":2,\"pid\":1,\"tid\":2,\"bind_id\":1,\"flow_out\":true},"
	"{\"ph\":\"B\",\"ts\":1,\"pid\":1,\"tid\":2,\"cat\":\"a\",\"name\":\"b\","
	"\"args\":{\"context\":1,\"k.l\":-1.5,\"o\":{\"a\":[null,\"s\"]}}},"
	"{\"ph\":\"s\",\"ts\":2,\"pid\":1,\"tid\":2,\"id\":\"0x1\"},"
	"{\"ph\":\"f\",\"ts\":3,\"pid\":\"p\",\"id\":1},{\"ph\":\"i\",\"ts\":4,\"pid\":\"p\"},"
	"{\"ph\":\"E\",\"ts\":9,\"pid\":1,\"tid\":2},{\"ph\":\"B\",\"ts\":9,\"pid\":1,\"tid\":2},"
	"{\"ph\":\"i\",\"ts\":9,\"cat\":\"tracedd\",\"name\":\"tracedd: events lost\","
	"\"args\":{\"count\":2}},"
	"{\"ph\":\"b\",\"ts\":1,\"id\":1,\"name\":\"a\"},{\"ph\":\"e\",\"ts\":2,\"id\":1,\"pid\":1}"
	","
	"{\"ph\":\"b\",\"ts\":1,\"id2\":{\"local\":1}},{\"ph\":\"S\",\"ts\":1,\"id\":1},"
	"{\"ph\":\"C\",\"ts\":1,\"name\":\"c\",\"args\":{\"value\":1,\"b\":\"2\"}},]}";

/* Checks the promises of the event model on the way to an encoder. */
struct judge {
	struct sink sink;
	struct format *format;
	struct format_options options;
	GHashTable
		*stacks; /* by thread or track: the latest time, and then the open spans' starts */
	GString *output;
};

static void check_nesting(struct judge *judge, const struct event *event)
{
	void *key = event->track ? (void *)event->track : event->thread;
	GArray *stack = g_hash_table_lookup(judge->stacks, key);

	if (!stack) {
		stack = g_array_set_size(g_array_new(false, true, sizeof(uint64_t)), 1);
		g_hash_table_insert(judge->stacks, key, stack);
	}
	g_assert(event->time >= g_array_index(stack, uint64_t, 0));
	g_array_index(stack, uint64_t, 0) = event->time;
	if (event->kind == EVENT_BEGIN) {
		g_assert(stack->len <= TRACK_DEPTH_MAX);
		g_array_append_vals(stack, &event->time, 1);
	} else {
		g_assert(stack->len > 1);
		g_assert(event->start == g_array_index(stack, uint64_t, stack->len - 1));
		stack->len--;
	}
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct judge *judge = (struct judge *)sink;

	g_assert(event->kind <= EVENT_COMPLETE && event->time <= INT64_MAX);
	g_assert(event->kind != EVENT_COMPLETE || event->start <= event->time);
	if (event->kind <= EVENT_END)
		check_nesting(judge, event);
	sink = format_sink(judge->format);
	sink->event(sink, event);
}

static void on_track_gone(struct sink *sink, struct process *process, struct track *track,
			  bool open)
{
	struct judge *judge = (struct judge *)sink;

	g_hash_table_remove(judge->stacks, track);
	sink = format_sink(judge->format);
	sink->track_gone(sink, process, track, open);
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	struct judge *judge = (struct judge *)sink;

	g_hash_table_remove(judge->stacks, thread);
	sink = format_sink(judge->format);
	sink->thread_gone(sink, thread);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	sink = format_sink(((struct judge *)sink)->format);
	sink->process_gone(sink, process);
}

static struct sink *start(void *context, const struct encoder_options *found)
{
	struct judge *judge = context;

	judge->options.encoder = *found;
	judge->format = format_new(&judge->options);
	return &judge->sink;
}

static struct read_input input_of(const uint8_t *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (pwrite(fd, bytes, size, 0) != (ssize_t)size)
		abort();
	return (struct read_input){ "input", fd };
}

/* Returns what was encoded, or nullptr if the input was refused. */
static GString *convert(uint8_t choices, const uint8_t *bytes, size_t size,
			struct format_options format)
{
	const uint8_t *cut =
		choices & TWO_FILES ? memmem(bytes, size, separator, strlen(separator)) : nullptr;
	struct judge judge = {
		.sink = { .event = on_event,
			  .track_gone = on_track_gone,
			  .thread_gone = on_thread_gone,
			  .process_gone = on_process_gone },
		.options = format,
		.stacks = g_hash_table_new_full(nullptr, nullptr, nullptr,
						(GDestroyNotify)g_array_unref),
	};
	struct read_options options = {
		.filter = FILTER_ALL,
		.any_order = choices & ANY_ORDER,
		.last = choices & WINDOW ? 5000 : 0,
		.start = start,
		.context = &judge,
	};
	struct read_input inputs[2] = { input_of(bytes, cut ? (size_t)(cut - bytes) : size) };
	struct read_result result;
	int r;

	if (cut)
		inputs[1] = input_of(cut + strlen(separator),
				     (size_t)(bytes + size - cut) - strlen(separator));
	if (choices & PICKY) {
		options.filter.categories = "*,-b";
		options.filter.min_duration = 1500;
	}

	r = read_traces(inputs, cut ? 2 : 1, &options, nullptr, &result);
	g_assert((r < 0) == (result.error != nullptr));
	g_assert(g_hash_table_size(judge.stacks) == 0);
	if (r == 0) {
		format_finish(judge.format, &result.totals);
		judge.output = format_take(judge.format, g_string_new(nullptr));
	}

	format_free(judge.format);
	read_result_clear(&result);
	g_hash_table_unref(judge.stacks);
	close(inputs[0].fd);
	if (cut)
		close(inputs[1].fd);
	return judge.output;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct format_options format = { .kind = FORMAT_PERFETTO };
	g_autoptr(GString) once = nullptr;
	g_autoptr(GString) twice = nullptr;

	if (size == 0)
		return 0;

	format.kind = data[0] & TO_JSON ? FORMAT_CHROME_JSON : FORMAT_PERFETTO;
	once = convert(data[0], data + 1, size - 1, format);
	/* Whatever went in, what came out can be read. */
	twice = once ? convert(0, (uint8_t *)once->str, once->len, format) : nullptr;
	g_assert(!once || twice);
	return 0;
}

/* The file alone, and as two. */
static void seed(const char *bytes, size_t size)
{
	g_autoptr(GString) input = g_string_append_len(g_string_new("\1"), bytes, (gssize)size);

	fuzz_seed(input->str, input->len);
	g_string_append_len(g_string_append(input, separator), bytes, (gssize)size);
	input->str[0] = TWO_FILES;
	fuzz_seed(input->str, input->len);
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
	static const struct format_options formats[] = {
		{ .kind = FORMAT_CHROME_JSON },
		{ .kind = FORMAT_PERFETTO },
		{ .kind = FORMAT_PERFETTO, .compress_packets = true, .gzip = true },
	};

	seed(sample, strlen(sample));
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		g_autoptr(GString) file = convert(0, (uint8_t *)sample, strlen(sample), formats[i]);
		char *note;

		seed(file->str, file->len);
		/* Without the note in its first packet, it is another writer's. */
		note = memmem(file->str, file->len, "\x9a\x7c", 2);
		if (note) {
			*note += 8;
			seed(file->str, file->len);
		}
	}
	return 0;
}
