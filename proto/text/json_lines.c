/* Events for programs to subscribe to. Each line stands alone; docs/formats.md has the schema. */
#include "proto/text/encoders.h"

#include "proto/json/write.h"
#include "proto/text/append.h"
#include "proto/text/line_encoder.h"

struct json_lines_encoder {
	struct encoder encoder;
	bool cpu_time;
};

#define APPEND_KEY(out, key) APPEND_LITERAL(out, ",\"" key "\":")

static void append_origin(GString *out, const struct event *event)
{
	const struct thread *thread = event->thread;

	APPEND_KEY(out, "pid");
	json_append_int(out, thread->process->pid);
	APPEND_KEY(out, "tid");
	json_append_int(out, thread->tid);
	APPEND_KEY(out, "process");
	json_append_string(out, thread->process->name);
	APPEND_KEY(out, "thread");
	json_append_string(out, thread->tid ? thread->name : "");

	if (*event->site->file) {
		APPEND_KEY(out, "file");
		json_append_string(out, event->site->file);
		APPEND_KEY(out, "line");
		json_append_uint(out, event->site->line);
	}
}

static void append_track(GString *out, const struct track *track)
{
	APPEND_LITERAL(out, ",\"track\":{\"type\":");
	json_append_string(out, track->kind == TRACK_FIBER ? "fiber" : "async");
	APPEND_KEY(out, "id");
	json_append_hex(out, track->id);
	APPEND_KEY(out, "name");
	json_append_string(out, track->name);
	APPEND_LITERAL(out, "}");
}

static void append_flows(GString *out, const struct event *event)
{
	bool any = false;
	struct extra extra;

	EXTRAS_FOREACH(&extra, event) {
		if (!extra_is_flow(&extra))
			continue;
		g_string_append(out, any ? ",{\"id\":" : ",\"flows\":[{\"id\":");
		json_append_hex(out, extra.word);
		APPEND_KEY(out, "global");
		g_string_append(out, extra.type >= EXTRA_GLOBAL_FLOW ? "true" : "false");
		APPEND_KEY(out, "end");
		g_string_append(out, extra_ends_flow(&extra) ? "true}" : "false}");
		any = true;
	}
	if (any)
		APPEND_LITERAL(out, "]");
}

static void append_cpu_time(GString *out, const struct event *event)
{
	struct extra extra;

	EXTRAS_FOREACH(&extra, event) {
		if (extra.type == EXTRA_CPU_TIME) {
			APPEND_KEY(out, "cpu_ns");
			json_append_uint(out, extra.word);
			return;
		}
	}
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct json_lines_encoder *lines = (struct json_lines_encoder *)sink;
	GString *out = lines->encoder.out;
	struct extra value;

	if (event_is_heap_record(event))
		return;

	APPEND_LITERAL(out, "{\"time_ns\":");
	json_append_uint(out, event->time);
	APPEND_KEY(out, "type");
	json_append_string(out, event_kind_name(event));
	APPEND_KEY(out, "category");
	json_append_string(out, event->site->category->name);
	APPEND_KEY(out, "name");
	json_append_text(out, event_name(event));
	append_origin(out, event);

	if (event->kind == EVENT_END || event->kind == EVENT_COMPLETE) {
		APPEND_KEY(out, "duration_ns");
		json_append_uint(out, event->time - event->start);
	} else if (event->kind == EVENT_COUNTER) {
		extra_read(event->thread->process, event->extras, &value);
		APPEND_KEY(out, "value");
		json_append_argument_value(out, &value, JSON_FOR_JAVASCRIPT);
	}
	if (lines->cpu_time)
		append_cpu_time(out, event);
	if (event->track)
		append_track(out, event->track);
	append_flows(out, event);

	APPEND_LITERAL(out, ",\"args\":{");
	json_append_arguments(out, event, JSON_FOR_JAVASCRIPT);
	json_close(out, '}');
	APPEND_LITERAL(out, "}\n");
}

struct encoder *json_lines_encoder_new(const struct encoder_options *options)
{
	struct json_lines_encoder *lines = g_new0(struct json_lines_encoder, 1);

	line_encoder_init(&lines->encoder, on_event);
	lines->cpu_time = options->cpu_time;
	return &lines->encoder;
}
