/* A script for the rig, an event a line: `play(EVENT_BEGIN, 100, "name", WITH(...))`. */
#pragma once

#include "tests/unit/perfetto_rig.h"

static struct thread *main_thread; /* tid 10, "main", of process 10, "app" */

struct cue {
	struct event event; /* by default on the main thread */
	const char *name, *category;
	struct extra extras[12];
};

#define WORD(kind, name, value) \
	{ .type = EXTRA_##kind, .key = TEXT(name), .word = (uint64_t)(value) }
#define REAL(name, value) { .type = EXTRA_DOUBLE, .key = TEXT(name), .real = (value) }
#define WORDS(kind, name, value) { .type = EXTRA_##kind, .key = TEXT(name), .text = TEXT(value) }
#define FLOW(id) WORD(FLOW, "", id)
#define FLOW_END(id) WORD(FLOW_END, "", id)
#define WITH(...) .extras = { __VA_ARGS__ }
#define ON(other) .event.thread = (other)
#define IN(stack) .event.track = (stack)
#define SINCE(time) .event.start = (time)
#define play(what, when, ...) \
	play_cue((struct cue){ .event.kind = (what), .event.time = (when), .name = __VA_ARGS__ })

static inline void stage_start(enum format_kind kind)
{
	rig_start((struct format_options){ .kind = kind, .encoder.cpu_time = true });
	main_thread = add_process(0, 10, "app");
	thread_rename(main_thread, "main");
}

/* Returns all that was encoded, which is also in the file `path`. */
static inline const char *stage_finish(const char *path)
{
	return rig_finish(path, (struct totals){ .events = 7 }).bytes;
}

static inline void stage_drop_track(struct track *track, bool open)
{
	rig.sink->track_gone(rig.sink, main_thread->process, track, open);
	track->sink_word = 0;
}

static inline const struct site *stage_site(struct process *process, const char *category,
					    const char *name)
{
	uint32_t id = 1;

	while (id < process->sites->len &&
	       !(g_str_equal(process_site(process, id)->name, name) &&
		 g_str_equal(process_site(process, id)->category->name, category)))
		id++;
	if (id == process->sites->len)
		process_add_site(process, process_add_category(process, category), name, "app.c",
				 id);
	return process_site(process, id);
}

static inline void play_cue(struct cue cue)
{
	if (!cue.event.thread)
		cue.event.thread = main_thread;
	if (!cue.event.site)
		cue.event.site = stage_site(cue.event.thread->process,
					    cue.category ? cue.category : "cat", cue.name);

	for (size_t i = 0; i < G_N_ELEMENTS(cue.extras) && cue.extras[i].type; i++) {
		const struct extra *extra = &cue.extras[i];
		uint8_t *at = start_extra(extra->type, 0, extra->key);

		if (extra_is_text(extra->type))
			end_with_text(at, extra->text);
		else
			end_with_word(at, extra->word);
	}
	emit(cue.event);
}
