#include "proto/read/arranger.h"

#include "proto/read/arrows.h"

#define NEVER UINT64_MAX

enum {
	PUMP_ITEMS = 1024,
	SLACK_NS = 1, /* what rounding a start and a duration apart can add */
};

/* The order of items with one time. Whole spans come between the last two, the longest first. */
#define RANK_TICK 0
#define RANK_FIRST 1
#define RANK_LAST UINT64_MAX

struct frame {
	uint64_t position;
	uint64_t end;   /* NEVER if an END is to close it */
	uint64_t limit; /* the end of the innermost whole span, this one included */
	uint64_t cpu_end;
	unsigned first_tip;
	unsigned strays; /* ENDs to come of spans that were truncated inside it */
};

struct row {
	struct thread *thread;
	/* While items come in. */
	uint64_t latest_time, latest_rank, latest_begin;
	int64_t span_start, span_end; /* of the latest whole span */
	bool writes_children_first;
	uint8_t twins; /* whole spans in a row with the same start and end */

	GArray *frames; /* the first stands for the thread */
	unsigned awaited_ends;
	/* What began at `recent_time`; or else what ended then. */
	uint64_t recent_time, recent_position;
	GArray *waiting; /* ITEM_FLOWs for the next span */
};

struct arranger {
	struct stage intake;
	struct sorter *sorter;
	struct read_result *remarks;
	GPtrArray *rows; /* by the thread's index */
	bool any_order;
	int64_t earliest, latest;
	uint64_t count;

	bool has_flows, is_drawing;
	struct arrows arrows;
	uint64_t position;
	struct stage *next;
	struct draft draft;
};

static void reset_row(struct row *row)
{
	g_array_set_size(row->frames, 0);
	g_array_append_vals(row->frames, &(struct frame){ .end = NEVER, .limit = NEVER }, 1);
	g_array_set_size(row->waiting, 0);
	row->awaited_ends = 0;
	row->recent_time = NEVER;
}

static struct row *row_of(struct arranger *arranger, struct thread *thread)
{
	void **entry = table_entry(arranger->rows, thread->index);
	struct row *row = *entry;

	if (G_UNLIKELY(!row)) {
		*entry = row = g_new(struct row, 1);
		*row = (struct row){
			.thread = thread,
			.latest_time = INT64_MAX,
			.latest_begin = INT64_MAX,
			.span_start = INT64_MIN,
			.frames = g_array_new(false, false, sizeof(struct frame)),
			.waiting = g_array_new(false, false, sizeof(struct item)),
		};
		reset_row(row);
	}
	return row;
}

static void free_row(void *pointer)
{
	struct row *row = pointer;

	if (!row)
		return;
	g_array_unref(row->frames);
	g_array_unref(row->waiting);
	g_free(row);
}

static bool is_on_row(const struct item *item)
{
	return !item->track_kind && item->event.kind != EVENT_COUNTER;
}

/* Of two with the same start and end, the writer's habit says which is the parent. */
static uint64_t rank_of_span(struct row *row, const struct event *event)
{
	const uint64_t longest = UINT64_C(1) << 55;
	int64_t start = (int64_t)event->time, end = start + (int64_t)event->start;
	bool is_twin = start == row->span_start && end == row->span_end;

	row->writes_children_first |= start < row->span_start && end >= row->span_end;
	row->twins = is_twin && row->writes_children_first && end > start ? row->twins + 1 : 0;
	row->span_start = start;
	row->span_end = end;
	return RANK_FIRST + 1 + ((longest - MIN(event->start, longest)) << 8) + UINT8_MAX -
	       row->twins;
}

/* What is no whole span stays behind the item before it, if that has the same time. */
static uint64_t rank_of(struct row *row, const struct item *item)
{
	const struct event *event = &item->event;
	bool follows = event->time == row->latest_time;
	uint64_t rank = follows ? row->latest_rank : RANK_FIRST;

	if (event->kind == ITEM_FLOW && item->options & ITEM_FLOW_NEXT)
		return RANK_FIRST;
	/* Among begins and ends its place in the file tells; a whole span may be written later. */
	if (event->kind == ITEM_FLOW)
		return follows || (row->span_start == INT64_MIN && row->latest_begin != INT64_MAX)
			       ? rank
			       : RANK_LAST;

	if (event->kind == ITEM_SPAN)
		rank = rank_of_span(row, event);
	else if (event->kind == EVENT_BEGIN)
		row->latest_begin = event->time;
	else if (event->kind == EVENT_END && event->time != row->latest_begin)
		rank = RANK_FIRST;
	row->latest_time = event->time;
	return row->latest_rank = rank;
}

static void take_in(struct stage *stage, struct item *item)
{
	struct arranger *arranger = (struct arranger *)stage;
	const struct event *event = &item->event;
	int64_t end = (int64_t)(event->time + (event->kind == ITEM_SPAN ? event->start : 0));

	arranger->earliest = MIN(arranger->earliest, (int64_t)event->time);
	arranger->latest = MAX(arranger->latest, end);
	arranger->has_flows |= event->kind == ITEM_FLOW;
	arranger->count++;
	sorter_add(arranger->sorter, item,
		   is_on_row(item) ? rank_of(row_of(arranger, event->thread), item) : RANK_FIRST);

	if (event->kind == ITEM_SPAN && event->start > 0 && !arranger->any_order) {
		struct item tick = {
			.event = { .kind = ITEM_TICK,
				   .time = (uint64_t)end,
				   .thread = event->thread },
		};

		arranger->count++;
		sorter_add(arranger->sorter, &tick, RANK_TICK);
	}
}

static struct frame *top_of(const struct row *row)
{
	return &g_array_index(row->frames, struct frame, row->frames->len - 1);
}

/* Passes the item on with the flows of `frame`. */
static void emit(struct arranger *arranger, const struct item *item, const struct frame *frame)
{
	struct draft *draft = &arranger->draft;
	uint8_t kind = item->event.kind;

	if (arranger->is_drawing)
		return;

	draft->item = *item;
	draft->extras->len = 0;
	draft_copy_extras(draft, &item->event);
	arrows_apply(&arranger->arrows, frame->first_tip, frame->position, kind != EVENT_END,
		     kind != EVENT_BEGIN, draft);
	if (kind == EVENT_END && frame->cpu_end && !(item->event.flags & EVENT_TRUNCATED))
		draft_add(draft, EXTRA_CPU_TIME, frame->cpu_end);
	stage_pass(arranger->next, draft_finish(draft));
}

static void pop(struct arranger *arranger, struct row *row, const struct item *end)
{
	const struct frame *frame = top_of(row);

	if (row->recent_time != end->event.time) {
		row->recent_time = end->event.time;
		row->recent_position = frame->position;
	}
	row->awaited_ends -= frame->end == NEVER;
	emit(arranger, end, frame);
	row->frames->len--;
}

static void pop_at(struct arranger *arranger, struct row *row, uint64_t time, bool truncated)
{
	struct item end = { .event = { .kind = EVENT_END, .time = time, .thread = row->thread } };

	if (truncated) {
		end.event.flags = EVENT_TRUNCATED;
		if (!arranger->is_drawing)
			remarks_omit(arranger->remarks, "ends of spans that outlast their parent");
	}
	pop(arranger, row, &end);
}

/* Ends the whole spans that are over by `time` + `slack`. */
static void close_until(struct arranger *arranger, struct row *row, uint64_t time, uint64_t slack)
{
	for (;;) {
		struct frame top = *top_of(row);

		if (top.end != NEVER && top.end <= time + slack) {
			pop_at(arranger, row, MIN(top.end, time), false);
		} else if (top.limit < time) {
			pop_at(arranger, row, top.limit, true);
			top.strays++;
		} else {
			return;
		}
		top_of(row)->strays += top.strays;
	}
}

static void draw(struct arranger *arranger, const struct item *flow, uint64_t position)
{
	if (!arrows_draw(&arranger->arrows, flow->id, flow->options, position))
		remarks_omit(arranger->remarks, "ends of flows that have no start");
}

static void take_flow(struct arranger *arranger, struct row *row, const struct item *flow)
{
	if (flow->options & ITEM_FLOW_NEXT)
		g_array_append_vals(row->waiting, flow, 1);
	else if (row->recent_time == flow->event.time)
		draw(arranger, flow, row->recent_position);
	else if (row->frames->len > 1)
		draw(arranger, flow, top_of(row)->position);
	else
		remarks_omit(arranger->remarks, "flow events outside any span");
}

static void take_end(struct arranger *arranger, struct row *row, const struct item *item)
{
	if (top_of(row)->strays > 0) {
		top_of(row)->strays--;
	} else if (row->awaited_ends == 0) {
		if (!arranger->is_drawing)
			remarks_omit_span(arranger->remarks, "ends without a begin");
	} else {
		while (top_of(row)->end != NEVER)
			pop_at(arranger, row, item->event.time, true);
		pop(arranger, row, item);
	}
}

/* Makes it a begin; or if it overlaps its neighbours, a COMPLETE, which keeps its duration. */
static void split_span(struct arranger *arranger, struct row *row, struct item *item,
		       struct frame *frame)
{
	struct event *event = &item->event;
	uint64_t end = event->time + event->start;

	if (end - MIN(end, SLACK_NS) > top_of(row)->limit)
		close_until(arranger, row, event->time, SLACK_NS);
	if (end - MIN(end, SLACK_NS) > top_of(row)->limit) {
		event->kind = EVENT_COMPLETE;
		event->start = event->time;
		event->time = end;
		return;
	}
	event->kind = EVENT_BEGIN;
	frame->end = MIN(end, top_of(row)->limit);
	frame->cpu_end = item->id;
}

static void take_start(struct arranger *arranger, struct row *row, struct item *item)
{
	struct frame frame = { .position = arranger->position, .end = NEVER };
	uint64_t time = item->event.time;

	if (item->event.kind == ITEM_SPAN)
		split_span(arranger, row, item, &frame);
	if (!arranger->is_drawing)
		frame.first_tip = arrows_find(&arranger->arrows, frame.position);
	for (unsigned i = 0; i < row->waiting->len; i++)
		draw(arranger, &g_array_index(row->waiting, struct item, i), frame.position);
	row->waiting->len = 0;
	row->recent_time = time;
	row->recent_position = frame.position;

	if (item->event.kind == EVENT_BEGIN) {
		frame.limit = MIN(frame.end, top_of(row)->limit);
		row->awaited_ends += frame.end == NEVER;
		g_array_append_val(row->frames, frame);
	}
	emit(arranger, item, &frame);
}

static void take_sorted(struct arranger *arranger, struct item *item)
{
	struct event *event = &item->event;
	struct row *row;

	event->time += arranger_bias(arranger);
	if (!is_on_row(item)) {
		if (!arranger->is_drawing)
			stage_pass(arranger->next, item);
		return;
	}

	row = row_of(arranger, event->thread);
	close_until(arranger, row, event->time, 0);
	if (event->kind == EVENT_END)
		take_end(arranger, row, item);
	else if (event->kind == ITEM_FLOW && arranger->is_drawing)
		take_flow(arranger, row, item);
	else if (event->kind != ITEM_FLOW && event->kind != ITEM_TICK)
		take_start(arranger, row, item);
}

static void finish_pass(struct arranger *arranger)
{
	for (unsigned i = 0; i < arranger->rows->len; i++) {
		struct row *row = arranger->rows->pdata[i];

		if (!row)
			continue;
		close_until(arranger, row, NEVER - 1, 0);
		for (unsigned j = 0; j < row->waiting->len; j++)
			remarks_omit(arranger->remarks, "flow events outside any span");
		reset_row(row);
	}
}

int arranger_pump(struct arranger *arranger, struct stage *next)
{
	struct item item;

	arranger->next = next;
	for (unsigned i = 0; i < PUMP_ITEMS; i++) {
		if (sorter_next(arranger->sorter, &item)) {
			arranger->position++;
			take_sorted(arranger, &item);
			continue;
		}

		finish_pass(arranger);
		if (!arranger->is_drawing)
			return arranger_error(arranger);
		arranger->is_drawing = false;
		arranger->position = 0;
		arrows_seal(&arranger->arrows);
		sorter_rewind(arranger->sorter);
	}
	return 1;
}

double arranger_progress(const struct arranger *arranger)
{
	double done = (double)arranger->position / (double)MAX(arranger->count, 1);

	return arranger->has_flows ? (done + !arranger->is_drawing) / 2 : done;
}

void arranger_seal(struct arranger *arranger, bool leave_memory)
{
	sorter_seal(arranger->sorter, leave_memory);
	sorter_rewind(arranger->sorter);
	arranger->is_drawing = arranger->has_flows;
}

struct arranger *arranger_new(struct scratch *scratch, struct read_result *remarks, bool any_order)
{
	struct arranger *arranger = g_new(struct arranger, 1);

	*arranger = (struct arranger){
		.intake = { take_in },
		.sorter = sorter_new(scratch),
		.remarks = remarks,
		.rows = g_ptr_array_new_with_free_func(free_row),
		.any_order = any_order,
		.latest = -ITEM_TIME_MAX,
		.draft.extras = g_string_new(nullptr),
	};
	arrows_init(&arranger->arrows);
	return arranger;
}

void arranger_free(struct arranger *arranger)
{
	if (!arranger)
		return;
	sorter_free(arranger->sorter);
	g_ptr_array_unref(arranger->rows);
	arrows_free(&arranger->arrows);
	g_string_free(arranger->draft.extras, true);
	g_free(arranger);
}

struct stage *arranger_intake(struct arranger *arranger)
{
	return &arranger->intake;
}

int arranger_error(const struct arranger *arranger)
{
	return sorter_error(arranger->sorter);
}

uint64_t arranger_bias(const struct arranger *arranger)
{
	return (uint64_t)-arranger->earliest;
}

uint64_t arranger_end_time(const struct arranger *arranger)
{
	return arranger->count ? (uint64_t)arranger->latest + arranger_bias(arranger) : 0;
}
