#include "daemon/saver.h"

#include <inttypes.h>

#include "daemon/report.h"
#include "daemon/session.h"
#include "proto/control/wire.h"

#define AFTER_NS (500 * NS_PER_MS)
#define BURST_MOST_NS (2 * NS_PER_S)
#define BEFORE_DEFAULT_NS (10 * NS_PER_S)
/* Each rule may save a few files at once, and earns them back with time. */
#define FILE_COST_NS (30 * NS_PER_S)

enum {
	FILES_AT_ONCE = 5,
	MARKS_MAX = 1000,
};

struct mark {
	struct thread *whole;
	uint64_t time, duration;
	unsigned rule;
	int32_t tid;
	int signal;
};

static void clear_mark(void *mark)
{
	thread_unref(((struct mark *)mark)->whole);
}

struct saver *saver_new(struct session *session, struct destination *folder)
{
	struct saver *saver = g_new(struct saver, 1);

	*saver = (struct saver){ .session = session,
				 .folder = *folder,
				 .marks = g_array_new(false, false, sizeof(struct mark)) };
	g_array_set_clear_func(saver->marks, clear_mark);
	folder->name = nullptr;
	return saver;
}

void saver_free(struct saver *saver)
{
	if (!saver)
		return;

	export_free(saver->export);
	g_array_unref(saver->marks);
	destination_clear(&saver->folder);
	g_free(saver->reason);
	g_free(saver);
}

static bool may_open_burst(struct saver *saver, unsigned rule, uint64_t time)
{
	uint64_t *next_free = &saver->next_free[rule];

	if (*next_free > time + (FILES_AT_ONCE - 1) * FILE_COST_NS)
		return false;
	*next_free = MAX(*next_free, time) + FILE_COST_NS;
	return true;
}

static void add_mark(struct saver *saver, struct process *process, struct mark mark)
{
	uint64_t now = saver->session->daemon->timebase.cut.ns;

	saver->matches++;
	if (saver->marks->len == 0) {
		if (!may_open_burst(saver, mark.rule, now)) {
			saver->skipped++;
			return;
		}
		saver->burst_matches = 0;
		saver->burst_start = UINT64_MAX;
		saver->burst_limit = now + BURST_MOST_NS;
	}

	saver->burst_matches++;
	saver->burst_start = MIN(saver->burst_start, mark.time - mark.duration);
	saver->burst_due = MIN(now + AFTER_NS, saver->burst_limit);
	if (saver->marks->len < MARKS_MAX) {
		mark.whole = thread_new(process, 0, "");
		g_array_append_val(saver->marks, mark);
	}
}

void saver_match(void *context, unsigned rule, const struct event *event)
{
	bool is_span = event->kind == EVENT_END || event->kind == EVENT_COMPLETE;

	add_mark(context, event->thread->process,
		 (struct mark){ nullptr, event->time, is_span ? event->time - event->start : 0,
				rule, event->thread->tid, 0 });
}

static int crash_rule(const struct saver *saver)
{
	const Control__Options *options = saver->session->options;

	for (size_t i = 0; i < options->n_rules; i++)
		if (!options->rules[i]->name)
			return (int)i;
	return -1;
}

bool saver_wants_crashes(const struct saver *saver)
{
	return saver && crash_rule(saver) >= 0;
}

void saver_crash(struct saver *saver, struct thread *whole, uint64_t time, int signal)
{
	add_mark(saver, whole->process,
		 (struct mark){
			 .time = time, .rule = (unsigned)crash_rule(saver), .signal = signal });
}

static const char *rule_text(const struct saver *saver, const struct mark *mark)
{
	return saver->session->options->rules[mark->rule]->text;
}

static void send_mark(const struct saver *saver, const struct mark *mark, struct sink *sink)
{
	uint8_t extras[RULE_TEXT_MAX + 4 * (EXTRA_WORD_SIZE + 16)];
	uint8_t *at = extra_put_string(extras, "rule", rule_text(saver, mark));

	if (mark->tid)
		at = extra_put_count(at, "tid", (uint64_t)mark->tid);
	if (mark->duration)
		at = extra_put_count(at, "duration_ns", mark->duration);
	if (mark->signal)
		at = extra_put_count(at, "signal", (uint64_t)mark->signal);
	sink->event(sink, &(struct event){ .time = mark->time,
					   .thread = mark->whole,
					   .site = &site_match,
					   .kind = EVENT_INSTANT,
					   .extras = extras,
					   .extras_size = (uint32_t)(at - extras) });
}

static char *describe_burst(const struct saver *saver)
{
	const struct mark *first = &g_array_index(saver->marks, struct mark, 0);
	const struct process *process = first->whole->process;
	GString *text = g_string_new(nullptr);

	g_string_printf(text, "%s in %s (%d)", rule_text(saver, first), process->name,
			process->pid);
	if (first->duration)
		g_string_append_printf(text, ", %.3f ms", (double)first->duration / 1e6);
	if (first->signal)
		g_string_append_printf(text, ", %s", g_strsignal(first->signal));
	else if (!saver->session->options->rules[first->rule]->name)
		g_string_append(text, ", which ended without running its exit handlers");
	if (saver->burst_matches > 1)
		g_string_append_printf(text, ", and %" PRIu64 " more", saver->burst_matches - 1);
	return g_string_free(text, false);
}

static void on_file(void *context, struct export *export, const struct trace_file *file)
{
	struct saver *saver = context;

	(void)export;
	report_file(saver->session, file, saver->reason);
}

/* A file that fails does not end the session: the next may find room. */
static void on_done(void *context, struct export *export)
{
	struct saver *saver = context;

	export_free(export);
	saver->export = nullptr;
	if (!session_is_running(saver->session) && !saver_finish(saver))
		session_complete(saver->session);
}

static void save(struct saver *saver)
{
	const Control__Options *options = saver->session->options;
	uint64_t before = options->has_save_before_ns ? options->save_before_ns : BEFORE_DEFAULT_NS;
	struct destination file = { -1, g_strdup(saver->folder.name), saver->folder.format };
	struct filter filter = FILTER_ALL;

	filter.since = saver->burst_start - MIN(before, saver->burst_start);
	saver->export = session_dump(saver->session, &file, filter,
				     &(struct export_owner){ on_done, on_file, saver });
	for (unsigned i = 0; i < saver->marks->len; i++)
		send_mark(saver, &g_array_index(saver->marks, struct mark, i),
			  export_sink(saver->export));

	g_free(saver->reason);
	saver->reason = describe_burst(saver);
	g_array_set_size(saver->marks, 0);
}

void saver_advance(struct saver *saver, uint64_t time)
{
	const struct session *session = saver->session;
	uint64_t size = session->options->buffer_size;
	/* The moment after must not push the match itself out of the ring. */
	bool is_urgent = session->buffer->store.bytes > size &&
			 session->bytes_taken - saver->bytes_before_burst > size / 8;

	if (saver->marks->len > 0 && !saver->export && (time >= saver->burst_due || is_urgent))
		save(saver);
	/* Not at the match, which is found only after all that was drained with it. */
	if (saver->marks->len == 0)
		saver->bytes_before_burst = session->bytes_taken;
}

bool saver_finish(struct saver *saver)
{
	if (!saver->export && saver->marks->len > 0 && !saver->orphaned)
		save(saver);
	return saver->export != nullptr;
}
