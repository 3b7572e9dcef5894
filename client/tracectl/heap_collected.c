/* The view of `tracectl heap` for collected heaps: what it reads, warns of, and adds with -o. */
#include <inttypes.h>

#include "client/tracectl/heap.h"
#include "client/tracectl/heap_tables.h"
#include "client/tracectl/message.h"
#include "proto/heap/collected.h"
#include "proto/heap/graph.h"

/* What is still to be added to the copy for one heap. */
struct addition {
	struct collected_view *view;
	const struct census *census;
	char *counter_name;
	unsigned points_sent;
	uint64_t graph_allocation; /* 0 once it is written */
	uint32_t number;
};

struct collected_view {
	struct heap_view view;
	const struct arguments *arguments;
	struct collected *result;

	/* The peak is known only at the end, so the graph takes a second analysis. */
	struct collected *again;
	struct addition *additions;
	struct format *copy;
};

static void keep_lifetimes(void *context, struct census *census, size_t index)
{
	(void)context, (void)index;
	census->lifetimes = g_array_new(false, false, sizeof(struct lifetime));
}

static void on_event(struct sink *sink, const struct event *event)
{
	collected_take(((struct collected_view *)sink)->result, event);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	collected_process_gone(((struct collected_view *)sink)->result, process);
}

static bool finish(struct heap_view *base)
{
	struct collected_view *view = (struct collected_view *)base;

	collected_finish(view->result);
	return collected_count(view->result) > 0;
}

static void say_how_exact(const struct census *census)
{
	g_autofree char *title = heap_title(census);

	if (!census->is_exact)
		say("%s: earlier records are missing, and it was not announced after that, so its "
		    "sizes are too low; announce it whenever tracedd_heap_epoch() changes",
		    title);
	else if (census->gaps > 0)
		say("%s: exact from allocation %" PRIu64 " (time %" PRIu64
		    ") on; earlier records are missing",
		    title, census->exact_from.allocation, census->exact_from.ns);
	if (census->inexact > 0)
		say("%s: the lifetimes of %" PRIu64 " objects are not known, and are left out",
		    title, census->inexact);
}

static int print(struct heap_view *base, const struct totals *totals)
{
	struct collected_view *view = (struct collected_view *)base;

	if (totals->lost > 0)
		say("%" PRIu64 " events were lost while recording; 'tracectl record COMMAND' loses "
		    "none, and a larger TRACEDD_BUFFER fewer",
		    totals->lost);
	for (size_t i = 0; i < collected_count(view->result); i++)
		say_how_exact(collected_census(view->result, i));

	if (GIVEN(view->arguments, CSV) || GIVEN(view->arguments, JSON))
		heap_print_records(view->arguments, view->result);
	else
		heap_print_tables(view->arguments, view->result);
	return 0;
}

static void write_graph_if_due(void *context, struct census *census, const struct heap_step *step)
{
	struct addition *addition = context;
	const struct arguments *arguments = addition->view->arguments;

	if (census->merlin.now.allocation + 1 < addition->graph_allocation &&
	    !(GIVEN(arguments, AT) && step->ns >= arguments->at_ns))
		return;

	heap_graph_append(format_out(addition->view->copy), census, step, addition->number);
	census->before_allocation = nullptr;
	addition->graph_allocation = 0;
}

static void watch_for_graph(void *context, struct census *census, size_t index)
{
	const struct collected_view *view = context;

	if (index < collected_count(view->result) && view->additions[index].graph_allocation) {
		census->before_allocation = write_graph_if_due;
		census->context = &view->additions[index];
	}
}

static void plan_additions(struct collected_view *view)
{
	view->additions = g_new(struct addition, collected_count(view->result));
	for (size_t i = 0; i < collected_count(view->result); i++) {
		const struct census *census = collected_census(view->result, i);
		const struct curve_point *peak = census_peak(census);

		view->additions[i] = (struct addition){
			.view = view,
			.census = census,
			.counter_name = g_strdup_printf("%s: reachable bytes", heap_name(census)),
			.graph_allocation = GIVEN(view->arguments, AT) || !peak
						    ? census->merlin.now.allocation
						    : peak->moment.allocation,
			.number = (uint32_t)i,
		};
	}
	view->again = collected_new(watch_for_graph, view);
}

static void send_points(struct addition *addition, struct sink *sink, const struct event *record)
{
	const GArray *points = addition->census->curve.points;

	for (; addition->points_sent < points->len; addition->points_sent++) {
		const struct curve_point *point =
			&g_array_index(points, struct curve_point, addition->points_sent);

		if (point->moment.ns > record->time)
			return;
		heap_send_counter(sink, record, point->moment.ns, addition->counter_name,
				  point->reachable);
	}
}

static void annotate(struct heap_view *base, struct format *copy, const struct event *event)
{
	struct collected_view *view = (struct collected_view *)base;
	size_t number;

	if (!view->again)
		plan_additions(view);
	view->copy = copy;
	if (!event) {
		collected_finish(view->again);
		return;
	}

	number = collected_take(view->again, event);
	if (number > 0 && number <= collected_count(view->result))
		send_points(&view->additions[number - 1], format_sink(copy), event);
}

static void destroy(struct heap_view *base)
{
	struct collected_view *view = (struct collected_view *)base;

	for (size_t i = 0; view->additions && i < collected_count(view->result); i++)
		g_free(view->additions[i].counter_name);
	g_free(view->additions);
	collected_free(view->again);
	collected_free(view->result);
	g_free(view);
}

struct heap_view *heap_collected_view(const struct arguments *arguments)
{
	struct collected_view *view = g_new(struct collected_view, 1);

	*view = (struct collected_view){
		.view = { .sink = { .event = on_event, .process_gone = on_process_gone },
			  .finish = finish,
			  .print = print,
			  .annotate = annotate,
			  .free = destroy },
		.arguments = arguments,
		.result = collected_new(GIVEN(arguments, OBJECTS) ? keep_lifetimes : nullptr,
					nullptr),
	};
	return &view->view;
}
