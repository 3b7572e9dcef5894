/* Events for people to read as they happen. */
#include "proto/text/encoders.h"

#include "proto/json/write.h"
#include "proto/text/append.h"
#include "proto/text/digits.h"
#include "proto/text/line_encoder.h"
#include "proto/text/terminal.h"
#include "shm/clock.h"

enum {
	COLUMN_MAX = 32, /* a longer entry pushes only its own line out */
	KIND_WIDTH = sizeof("complete") - 1,
};

/* Columns widen to fit what they have shown so far. */
struct lines_encoder {
	struct encoder encoder;
	size_t process_width, thread_width, category_width;
	uint64_t wall_offset, offset_second; /* from CLOCK_BOOTTIME, and when that was measured */
	time_t second;
	char second_text[sizeof("23:59:59.")];
};

static void append_wall_time(struct lines_encoder *lines, uint64_t time)
{
	GString *out = lines->encoder.out;
	uint32_t microseconds;
	struct tm local;
	char *at;

	/* The wall clock can be set while we run. */
	if (time / NS_PER_S != lines->offset_second) {
		lines->offset_second = time / NS_PER_S;
		lines->wall_offset = clock_ns(CLOCK_REALTIME) - clock_now();
	}
	time += lines->wall_offset;

	if ((time_t)(time / NS_PER_S) != lines->second) {
		lines->second = (time_t)(time / NS_PER_S);
		(void)strftime(lines->second_text, sizeof(lines->second_text), "%H:%M:%S.",
			       localtime_r(&lines->second, &local));
	}
	append_string(out, lines->second_text);
	microseconds = (uint32_t)(time % NS_PER_S / NS_PER_US);
	at = put_triple(string_reserve(out, DIGITS_MAX), microseconds / 1000);
	string_commit(out, PUT_LITERAL(put_triple(at, microseconds % 1000), "  "));
}

static size_t append_name(GString *out, const char *name)
{
	return terminal_append(out, (struct text){ name, strlen(name) });
}

static size_t append_name_and_id(GString *out, const char *name, int32_t id)
{
	size_t columns = append_name(out, name), start = out->len;

	APPEND_LITERAL(out, "[");
	json_append_int(out, id);
	APPEND_LITERAL(out, "]");
	return columns + out->len - start;
}

static void end_column(GString *out, size_t *width, size_t used)
{
	if (used <= COLUMN_MAX)
		*width = MAX(*width, used);
	append_spaces(out, MAX(*width, used) - used + 2);
}

static void append_hex(GString *out, uint64_t value)
{
	string_commit(out, put_hex(PUT_LITERAL(string_reserve(out, DIGITS_MAX), "0x"), value));
}

static void append_value(GString *out, const struct extra *argument)
{
	if (argument->type == EXTRA_POINTER)
		append_hex(out, argument->word);
	else if (argument->type == EXTRA_INT)
		json_append_int(out, argument->integer);
	else if (argument->type == EXTRA_UINT)
		json_append_uint(out, argument->word);
	else
		json_append_argument_value(out, argument, JSON_FOR_JAVASCRIPT);
}

static void append_extras(GString *out, const struct event *event)
{
	bool is_value = event->kind == EVENT_COUNTER;
	struct extra extra;

	EXTRAS_FOREACH(&extra, event) {
		if (is_value) {
			APPEND_LITERAL(out, " = ");
			append_value(out, &extra);
		} else if (extra_is_argument(extra.type)) {
			APPEND_LITERAL(out, "  ");
			terminal_append(out, extra.key);
			APPEND_LITERAL(out, "=");
			append_value(out, &extra);
		} else if (extra_is_flow(&extra)) {
			append_string(out, extra.type >= EXTRA_GLOBAL_FLOW ? "  (global " : "  (");
			append_string(out, extra_ends_flow(&extra) ? "flow end " : "flow ");
			append_hex(out, extra.word);
			APPEND_LITERAL(out, ")");
		}
		is_value = false;
	}
}

static void append_track(GString *out, const struct track *track)
{
	append_string(out, track->kind == TRACK_FIBER ? "  (fiber " : "  (async ");
	append_hex(out, track->id);
	if (track->kind == TRACK_FIBER) {
		APPEND_LITERAL(out, " ");
		append_name(out, track->name);
	}
	APPEND_LITERAL(out, ")");
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct lines_encoder *lines = (struct lines_encoder *)sink;
	const struct thread *thread = event->thread;
	const char *kind = event_kind_name(event);
	GString *out = lines->encoder.out;

	if (event_is_heap_record(event))
		return;

	append_wall_time(lines, event->time);
	end_column(out, &lines->process_width,
		   append_name_and_id(out, thread->process->name, thread->process->pid));
	end_column(out, &lines->thread_width,
		   thread->tid ? append_name_and_id(out, thread->name, thread->tid)
			       : append_name(out, "-"));
	end_column(out, &lines->category_width, append_name(out, event->site->category->name));
	end_column(out, &(size_t){ KIND_WIDTH }, append_name(out, kind));
	terminal_append(out, event_name(event));

	if (event->kind == EVENT_END || event->kind == EVENT_COMPLETE) {
		APPEND_LITERAL(out, "  ");
		append_duration(out, event->time - event->start);
	}
	append_extras(out, event);
	if (event->track)
		append_track(out, event->track);
	APPEND_LITERAL(out, "\n");
}

struct encoder *lines_encoder_new(const struct encoder_options *options)
{
	struct lines_encoder *lines = g_new(struct lines_encoder, 1);

	(void)options;
	*lines = (struct lines_encoder){
		.process_width = 16,
		.thread_width = 16,
		.category_width = 8,
		.offset_second = UINT64_MAX,
		.second = -1,
	};
	line_encoder_init(&lines->encoder, on_event);
	return &lines->encoder;
}
