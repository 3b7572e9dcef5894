#include "proto/json/lanes.h"

enum {
	LANE_TID_FIRST = 5000000, /* the kernel's stop at 2^22 */
	LANES_IDLE_MAX = 4096,
};

static void free_queue(void *queue)
{
	g_queue_free_full(queue, g_free);
}

void lanes_init(struct lanes *lanes)
{
	*lanes = (struct lanes){
		.idle = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_queue),
	};
}

void lanes_clear(struct lanes *lanes)
{
	g_hash_table_unref(lanes->idle);
}

static char *lane_key(struct lane_kind kind)
{
	char numbers[2 * (DIGITS_MAX + 1) + 1];
	char *at = PUT_LITERAL(put_int(numbers, kind.pid), " ");

	*PUT_LITERAL(put_hex(at, kind.fiber), " ") = '\0';
	return g_strconcat(numbers, kind.name, nullptr);
}

struct lane lanes_take(struct lanes *lanes, GString *out, struct lane_kind kind, uint64_t time)
{
	g_autofree char *key = lane_key(kind);
	GQueue *queue = g_hash_table_lookup(lanes->idle, key);
	const struct lane *oldest = queue ? g_queue_peek_head(queue) : nullptr;
	struct lane lane = { .last_time = time };

	if (oldest && oldest->last_time <= time) {
		lane.tid = oldest->tid;
		g_free(g_queue_pop_head(queue));
		lanes->idle_count--;
		if (g_queue_is_empty(queue))
			g_hash_table_remove(lanes->idle, key);
		return lane;
	}

	lane.tid = LANE_TID_FIRST + (int32_t)(lanes->made++ % (INT32_MAX - LANE_TID_FIRST));
	line_start_metadata(out, "tracedd_lane", kind.pid, lane.tid);
	line_end(out);
	line_append_name(out, "thread_name", kind.pid, lane.tid, kind.name);
	return lane;
}

static int forget(void *key, void *queue, void *out)
{
	int32_t pid = (int32_t)g_ascii_strtoll(key, nullptr, 10);

	for (GList *link = ((GQueue *)queue)->head; link; link = link->next)
		line_append_gone(out, pid, ((const struct lane *)link->data)->tid);
	return TRUE;
}

void lanes_give_back(struct lanes *lanes, GString *out, struct lane_kind kind, struct lane lane)
{
	g_autofree char *key = lane_key(kind);
	GQueue *queue;

	/* Forgetting idle lanes costs only some more rows. */
	if (++lanes->idle_count > LANES_IDLE_MAX) {
		g_hash_table_foreach_remove(lanes->idle, forget, out);
		lanes->idle_count = 1;
	}

	queue = g_hash_table_lookup(lanes->idle, key);
	if (!queue) {
		queue = g_queue_new();
		g_hash_table_insert(lanes->idle, g_steal_pointer(&key), queue);
	}
	g_queue_push_tail(queue, g_memdup2(&lane, sizeof(lane)));
}
