#include "proto/read/json_rows.h"

static void pass_on(struct json_rows *rows, struct item *item)
{
	/* A lane is no thread. */
	if (item->track_kind == TRACK_FIBER) {
		item->track_name = item->event.thread->name;
		item->event.thread = cast_actor_of(rows->cast, item->event.thread->process)->whole;
	}
	stage_pass(rows->next, item);
}

void json_rows_flush(struct json_rows *rows)
{
	if (!rows->held.item.event.thread)
		return;
	pass_on(rows, draft_finish(&rows->held));
	draft_start(&rows->held);
}

static void take(struct stage *stage, struct item *item)
{
	struct json_rows *rows = (struct json_rows *)stage;
	struct draft *held = &rows->held;
	const struct event *event = &item->event;
	bool is_same_place =
		event->thread == held->item.event.thread && event->time == held->item.event.time;

	if (event->kind == ITEM_TICK) {
		if (is_same_place)
			json_rows_flush(rows);
		return;
	}
	if (event->kind != ITEM_FLOW || !is_same_place)
		json_rows_flush(rows);

	if (event->kind == ITEM_FLOW) {
		draft_add(held,
			  item->options & ITEM_FLOW_LAST ? EXTRA_GLOBAL_FLOW_END
							 : EXTRA_GLOBAL_FLOW,
			  item->id);
	} else if (event->kind == EVENT_END && held->extras->len == 0) {
		pass_on(rows, item);
	} else {
		held->item = *item;
		draft_copy_extras(held, event);
		if (event->kind != EVENT_BEGIN && event->kind != EVENT_INSTANT)
			json_rows_flush(rows);
	}
}

void json_rows_init(struct json_rows *rows, struct cast *cast, struct stage *next)
{
	*rows = (struct json_rows){
		.stage = { take },
		.next = next,
		.cast = cast,
		.held.extras = g_string_new(nullptr),
	};
}

void json_rows_free(struct json_rows *rows)
{
	g_string_free(rows->held.extras, true);
}
