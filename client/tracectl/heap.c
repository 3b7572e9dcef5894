/* `tracectl heap`: reads a trace into each view, and prints those that found their records. */
#include "client/tracectl/heap.h"

#include <stdlib.h>

#include "client/tracectl/commands.h"
#include "client/tracectl/convert.h"
#include "client/tracectl/input.h"
#include "client/tracectl/message.h"

static struct heap_view *(*const constructors[])(const struct arguments *) = {
	heap_collected_view,
	heap_malloc_view,
};

struct views {
	struct sink sink;
	struct heap_view *all[G_N_ELEMENTS(constructors) + 1]; /* ends with nullptr */
};

#define VIEWS_FOREACH(view, of) \
	for (struct heap_view **at_ = ((struct views *)(of))->all, *view; (view = *at_); at_++)

static void on_event(struct sink *sink, const struct event *event)
{
	VIEWS_FOREACH(view, sink)
		view->sink.event(&view->sink, event);
}

static void on_track_gone(struct sink *sink, struct process *process, struct track *track,
			  bool open)
{
	VIEWS_FOREACH(view, sink)
		if (view->sink.track_gone)
			view->sink.track_gone(&view->sink, process, track, open);
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	VIEWS_FOREACH(view, sink)
		if (view->sink.thread_gone)
			view->sink.thread_gone(&view->sink, thread);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	VIEWS_FOREACH(view, sink)
		if (view->sink.process_gone)
			view->sink.process_gone(&view->sink, process);
}

static void keep_those_with_records(struct views *views)
{
	size_t kept = 0;

	VIEWS_FOREACH(view, views) {
		if (view->finish(view))
			views->all[kept++] = view;
		else
			view->free(view);
	}
	views->all[kept] = nullptr;
}

struct annotator {
	struct convert_stage stage;
	struct sink sink;
	struct views *views;
	struct format *copy;
};

static struct annotator *annotator_of(struct sink *sink)
{
	return (struct annotator *)(void *)((char *)sink - offsetof(struct annotator, sink));
}

static void annotate(const struct annotator *annotator, const struct event *event)
{
	VIEWS_FOREACH(view, annotator->views)
		if (view->annotate)
			view->annotate(view, annotator->copy, event);
}

static struct sink *copy_of(struct sink *sink)
{
	return format_sink(annotator_of(sink)->copy);
}

static void copy_event(struct sink *sink, const struct event *event)
{
	annotate(annotator_of(sink), event);
	copy_of(sink)->event(copy_of(sink), event);
}

static void copy_track_gone(struct sink *sink, struct process *process, struct track *track,
			    bool open)
{
	copy_of(sink)->track_gone(copy_of(sink), process, track, open);
}

static void copy_thread_gone(struct sink *sink, struct thread *thread)
{
	copy_of(sink)->thread_gone(copy_of(sink), thread);
}

static void copy_process_gone(struct sink *sink, struct process *process)
{
	copy_of(sink)->process_gone(copy_of(sink), process);
}

static struct sink *start_copy(struct convert_stage *stage, struct format *format)
{
	struct annotator *annotator = (struct annotator *)stage;

	annotator->copy = format;
	return &annotator->sink;
}

static void finish_copy(struct convert_stage *stage)
{
	annotate((struct annotator *)stage, nullptr);
}

static int write_copy(const struct arguments *arguments, struct views *views)
{
	struct annotator annotator = {
		.stage = { start_copy, finish_copy },
		.sink = { .event = copy_event,
			  .track_gone = copy_track_gone,
			  .thread_gone = copy_thread_gone,
			  .process_gone = copy_process_gone },
		.views = views,
	};

	return convert_files(arguments, &annotator.stage);
}

static int show(struct arguments *arguments, struct views *views)
{
	struct read_options options = input_options_placing_at(arguments);
	struct read_result result;
	int r = input_read(arguments->operands, &options, &views->sink, &result);

	keep_those_with_records(views);
	if (r == 0 && !views->all[0])
		r = fail(-ENODATA,
			 "no heap records in %s; record a runtime that uses <tracedd_heap.h>, or "
			 "any "
			 "program with 'tracectl record --heap', into a Perfetto file",
			 arguments->operands[0]);
	VIEWS_FOREACH(view, views)
		if (r == 0)
			r = view->print(view, &result.totals);
	read_result_clear(&result);
	return r == 0 && arguments->output ? write_copy(arguments, views) : r;
}

int command_heap(const struct arguments *arguments)
{
	struct arguments own = *arguments; /* reading may change its time for --at */
	struct views views = { .sink = { .event = on_event,
					 .track_gone = on_track_gone,
					 .thread_gone = on_thread_gone,
					 .process_gone = on_process_gone } };
	int r;

	for (size_t i = 0; i < G_N_ELEMENTS(constructors); i++)
		views.all[i] = constructors[i](&own);
	r = show(&own, &views);
	VIEWS_FOREACH(view, &views)
		view->free(view);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
