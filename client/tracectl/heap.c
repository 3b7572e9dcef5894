/* `tracectl heap`: reads a trace into each view, and prints those that found their records. */
#include "client/tracectl/heap.h"

#include <stdlib.h>

#include "client/tracectl/commands.h"
#include "client/tracectl/input.h"
#include "client/tracectl/message.h"

#pragma weak input_read
#pragma weak input_options
#pragma weak read_result_clear
#pragma weak heap_collected_view

static struct heap_view *(*const constructors[])(const struct arguments *) = {
	heap_collected_view,
};

struct views {
	struct sink sink;
	struct heap_view *all[G_N_ELEMENTS(constructors) + 1]; /* ends with NULL */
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
	views->all[kept] = NULL;
}

static int show(const struct arguments *arguments, struct views *views)
{
	struct read_options options = input_options(arguments);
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
	return r;
}

int command_heap(const struct arguments *arguments)
{
	struct views views = { .sink = { on_event, on_track_gone, on_thread_gone,
					 on_process_gone } };
	size_t count = 0;
	int r;

	for (size_t i = 0; i < G_N_ELEMENTS(constructors); i++)
		if (constructors[i])
			views.all[count++] = constructors[i](arguments);
	r = show(arguments, &views);
	VIEWS_FOREACH(view, &views)
		view->free(view);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
