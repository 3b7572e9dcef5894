/* Reads files into text, with a word or a few for each event. */
#pragma once

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "proto/json/write.h"
#include "proto/read/read.h"
#include "tests/support/test.h"

struct transcript {
	struct sink sink;
	GString *text;
	bool tells_places;
};

/* "[name@1 key=2", "]@3", "!instant@2", "#counter@2 value=1", "<complete@1-4>"; times in ns. */
static inline void transcribe(struct sink *sink, const struct event *event)
{
	struct transcript *transcript = (struct transcript *)sink;
	const struct thread *thread = event->thread;
	struct text name = event_name(event);
	GString *text = transcript->text;
	struct extra extra;

	g_string_append_printf(text, "%s%c%.*s@", text->len ? " " : "", "[]!#<"[event->kind],
			       event->kind == EVENT_END ? 0 : (int)name.size, name.bytes);
	if (event->kind == EVENT_COMPLETE)
		g_string_append_printf(text, "%" PRIu64 "-", event->start);
	g_string_append_printf(text, "%" PRIu64, event->time);
	if (transcript->tells_places)
		g_string_append_printf(text, "(%s:%d/%s:%d)", thread->process->name,
				       thread->process->pid, thread->name, thread->tid);
	if (event->track)
		g_string_append_printf(text, "~%s", event->track->name);

	EXTRAS_FOREACH(&extra, event) {
		if (extra_is_flow(&extra)) {
			g_string_append(text, extra_ends_flow(&extra) ? " >|" : " |>");
		} else if (extra.type == EXTRA_CPU_TIME) {
			g_string_append_printf(text, " cpu=%" PRIu64, extra.word);
		} else {
			g_string_append_printf(text, " %.*s=", (int)extra.key.size,
					       extra.key.bytes);
			json_append_argument_value(text, &extra, JSON_FOR_JAVASCRIPT);
		}
	}
}

/* After the events come the omissions, the warnings and the error, each after a bar. */
static inline char *read_with(const char *path, struct read_options options, bool tells_places)
{
	struct transcript transcript = { { .event = transcribe },
					 g_string_new(nullptr),
					 tells_places };
	struct read_input input = { path, open(path, O_RDONLY | O_CLOEXEC) };
	GString *text = transcript.text;
	struct read_result result;
	int r = read_traces(&input, 1, &options, &transcript.sink, &result);

	ck_assert((r < 0) == (result.error != nullptr));
	for (unsigned i = 0; i < result.omissions->len; i++) {
		struct omission omission = g_array_index(result.omissions, struct omission, i);

		g_string_append_printf(text, " | %" PRIu64 " %s", omission.count, omission.what);
	}
	for (unsigned i = 0; i < result.warnings->len; i++)
		g_string_append_printf(text, " | %s", (char *)result.warnings->pdata[i]);
	if (result.error)
		g_string_append_printf(text, " | error: %s", result.error);

	read_result_clear(&result);
	close(input.fd);
	return kept(g_string_free(text, false));
}

static inline char *read_all(const char *path)
{
	return read_with(path, (struct read_options){ .filter = FILTER_ALL }, false);
}

static inline char *read_places(const char *path)
{
	return read_with(path, (struct read_options){ .filter = FILTER_ALL }, true);
}

static inline void save_bytes(const char *path, const void *bytes, size_t size)
{
	ck_assert(g_file_set_contents(path, bytes, (gssize)size, nullptr));
}
