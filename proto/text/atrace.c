/*
 * Events as atrace lines. B, E and I would land on the thread that writes them, so each traced
 * thread and fiber gets a named track of its process instead.
 */
#include "proto/text/encoders.h"

#include <inttypes.h>
#include <math.h>

#include "proto/json/write.h"
#include "proto/text/append.h"
#include "proto/text/line_encoder.h"
#include "proto/text/terminal.h"
#include "shm/clock.h"

/* Two of these and the numbers stay within the 1 KiB that every kernel takes whole. */
enum {
	FIELD_MAX = 400
};

/* A thread or track with open spans. An end must repeat what its begin said, despite a rename. */
struct stack {
	uint64_t cookie;
	unsigned depth;
	char *name;
	struct thread *thread; /* of the first begin; the reference keeps its address unique */
};

struct atrace_encoder {
	struct encoder encoder;
	GHashTable *stacks; /* struct thread or struct track to struct stack */
	uint64_t next_cookie;
};

static void start_line(GString *out, char phase, const struct event *event)
{
	g_string_append_c(out, phase);
	APPEND_LITERAL(out, "|");
	json_append_int(out, event->thread->process->pid);
}

static void append_field(GString *out, struct text text)
{
	size_t start = out->len + 1;

	APPEND_LITERAL(out, "|");
	if (text.size == 0)
		APPEND_LITERAL(out, "(unnamed)"); /* an empty field spoils the line */
	terminal_append(out, (struct text){ text.bytes, MIN(text.size, 2 * (size_t)FIELD_MAX) });

	for (size_t i = start; i < out->len; i++)
		if (out->str[i] == '|')
			g_string_insert(g_string_erase(out, (gssize)i, 1), (gssize)i, "\\x7c");

	if (out->len - start > FIELD_MAX)
		string_commit(out, g_utf8_prev_char(out->str + start + FIELD_MAX + 1));
}

static void append_string_field(GString *out, const char *string)
{
	append_field(out, (struct text){ string, strlen(string) });
}

static void end_line(GString *out, int64_t number)
{
	APPEND_LITERAL(out, "|");
	json_append_int(out, number);
	APPEND_LITERAL(out, "\n");
}

static char *track_name(const struct event *event)
{
	const struct thread *thread = event->thread;

	if (event->track)
		return g_strdup(event->track->name);
	if (!thread->tid)
		return g_strdup(thread->process->name);
	return g_strdup_printf("%s %" PRId32, thread->name, thread->tid);
}

static void write_span(struct atrace_encoder *atrace, const struct event *event)
{
	void *owner = event->track ? (void *)event->track : (void *)event->thread;
	struct stack *stack = g_hash_table_lookup(atrace->stacks, owner);
	bool is_begin = event->kind == EVENT_BEGIN;
	GString *out = atrace->encoder.out;
	unsigned level;

	if (!stack && !is_begin)
		return;
	if (!stack) {
		stack = g_new(struct stack, 1);
		*stack = (struct stack){ atrace->next_cookie, 0, track_name(event),
					 thread_ref(event->thread) };
		atrace->next_cookie += TRACK_DEPTH_MAX;
		g_hash_table_insert(atrace->stacks, owner, stack);
	}
	level = is_begin ? stack->depth++ : --stack->depth;

	if (event->track && event->track->kind == TRACK_ASYNC) {
		/* These do not nest, so each level has its own cookie. */
		start_line(out, is_begin ? 'S' : 'F', event);
		append_field(out, event_name(event));
		end_line(out, (int64_t)(stack->cookie + level));
	} else {
		start_line(out, is_begin ? 'G' : 'H', event);
		append_string_field(out, stack->name);
		if (is_begin)
			append_field(out, event_name(event));
		end_line(out, (int64_t)stack->cookie);
	}

	if (stack->depth == 0)
		g_hash_table_remove(atrace->stacks, owner);
}

/* A line cannot carry a time, so a span that is over already is an instant with its duration. */
static void write_instant(GString *out, const struct event *event)
{
	g_autofree char *track = track_name(event);

	start_line(out, 'N', event);
	append_string_field(out, track);
	append_field(out, event_name(event));
	if (event->kind == EVENT_COMPLETE) {
		APPEND_LITERAL(out, " (");
		append_duration(out, event->time - event->start);
		APPEND_LITERAL(out, ")");
	}
	APPEND_LITERAL(out, "\n");
}

static int64_t nearest_integer(const struct extra *value)
{
	if (value->type == EXTRA_INT)
		return value->integer;
	if (value->type != EXTRA_DOUBLE)
		return (int64_t)MIN(value->word, INT64_MAX);
	if (fabs(value->real) < 0x1p63)
		return llround(value->real);
	return value->real > 0 ? INT64_MAX : INT64_MIN;
}

static void write_counter(GString *out, const struct event *event)
{
	struct extra value;

	extra_read(event->thread->process, event->extras, &value);
	if (value.type == EXTRA_DOUBLE && isnan(value.real))
		return;

	start_line(out, 'C', event);
	append_field(out, event_name(event));
	end_line(out, nearest_integer(&value));
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct atrace_encoder *atrace = (struct atrace_encoder *)sink;

	if (event->kind == EVENT_BEGIN || event->kind == EVENT_END)
		write_span(atrace, event);
	else if (event->kind == EVENT_COUNTER)
		write_counter(atrace->encoder.out, event);
	else if (!event_is_heap_record(event))
		write_instant(atrace->encoder.out, event);
}

static void on_track_gone(struct sink *sink, struct process *process, struct track *track,
			  bool open)
{
	(void)process;
	(void)open;
	g_hash_table_remove(((struct atrace_encoder *)sink)->stacks, track);
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	g_hash_table_remove(((struct atrace_encoder *)sink)->stacks, thread);
}

static gboolean is_of_process(void *owner, void *stack, void *process)
{
	(void)owner;
	return ((struct stack *)stack)->thread->process == process;
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	g_hash_table_foreach_remove(((struct atrace_encoder *)sink)->stacks, is_of_process,
				    process);
}

static void free_stack(void *data)
{
	struct stack *stack = data;

	thread_unref(stack->thread);
	g_free(stack->name);
	g_free(stack);
}

static void free_encoder(struct encoder *encoder)
{
	g_hash_table_unref(((struct atrace_encoder *)encoder)->stacks);
	line_encoder_free(encoder);
}

struct encoder *atrace_encoder_new(const struct encoder_options *options)
{
	struct atrace_encoder *atrace = g_new0(struct atrace_encoder, 1);
	struct encoder *encoder = &atrace->encoder;
	uint64_t microseconds = clock_now() / NS_PER_US;

	(void)options;
	line_encoder_init(encoder, on_event);
	encoder->sink.track_gone = on_track_gone;
	encoder->sink.thread_gone = on_thread_gone;
	encoder->sink.process_gone = on_process_gone;
	encoder->free = free_encoder;
	atrace->stacks = g_hash_table_new_full(nullptr, nullptr, nullptr, free_stack);
	atrace->next_cookie = 1;

	g_string_printf(encoder->out,
			"trace_event_clock_sync: parent_ts=%" PRIu64 ".%06" PRIu64 "\n",
			microseconds / 1000000, microseconds % 1000000);
	return encoder;
}
