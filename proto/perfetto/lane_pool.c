#include "proto/perfetto/lane_pool.h"

#include <glib.h>

#define NEVER UINT64_MAX

struct lane_pool {
	GPtrArray *lanes;
	struct lane *handed_on; /* a stack of those that the tree does not know to be free */
	/*
	 * A binary tree in an array, with its root at 1 and lane i at `capacity` + i. Each node has
	 * the earliest time from which a lane under it is free.
	 */
	uint64_t *free_from;
	size_t capacity;
};

static void set_free_from(struct lane_pool *pool, size_t index, uint64_t time)
{
	for (size_t node = pool->capacity + index; node > 0; node /= 2) {
		pool->free_from[node] = time;
		time = MIN(time, pool->free_from[node ^ 1]);
	}
}

static void set_capacity(struct lane_pool *pool, size_t capacity)
{
	uint64_t *tree = g_new(uint64_t, 2 * capacity);

	for (size_t i = 0; i < capacity; i++)
		tree[capacity + i] =
			i < pool->capacity ? pool->free_from[pool->capacity + i] : NEVER;
	for (size_t node = capacity - 1; node > 0; node--)
		tree[node] = MIN(tree[2 * node], tree[2 * node + 1]);
	tree[0] = NEVER;

	g_free(pool->free_from);
	pool->free_from = tree;
	pool->capacity = capacity;
}

struct lane_pool *lane_pool_new(void)
{
	struct lane_pool *pool = g_new0(struct lane_pool, 1);

	pool->lanes = g_ptr_array_new_with_free_func(g_free);
	set_capacity(pool, 1);
	return pool;
}

void lane_pool_free(struct lane_pool *pool)
{
	if (!pool)
		return;

	g_ptr_array_unref(pool->lanes);
	g_free(pool->free_from);
	g_free(pool);
}

static struct lane *add_lane(struct lane_pool *pool)
{
	struct lane *lane;

	if (pool->lanes->len == LANES_MAX)
		return nullptr;
	if (pool->lanes->len == pool->capacity)
		set_capacity(pool, 2 * pool->capacity);

	lane = g_new(struct lane, 1);
	*lane = (struct lane){ .pool = pool, .index = pool->lanes->len };
	g_ptr_array_add(pool->lanes, lane);
	return lane;
}

struct lane *lane_pool_take(struct lane_pool *pool, uint64_t start)
{
	size_t node = 1;

	for (struct lane *lane; (lane = pool->handed_on);) {
		pool->handed_on = lane->below;
		if (lane->last_time <= start)
			return lane;
		lane_pool_release(lane);
	}
	if (pool->free_from[node] > start)
		return add_lane(pool);

	while (node < pool->capacity)
		node = 2 * node + (pool->free_from[2 * node] > start);
	set_free_from(pool, node - pool->capacity, NEVER);
	return pool->lanes->pdata[node - pool->capacity];
}

void lane_pool_release(struct lane *lane)
{
	set_free_from(lane->pool, lane->index, lane->last_time);
}

void lane_pool_hand_on(struct lane *lane)
{
	lane->below = lane->pool->handed_on;
	lane->pool->handed_on = lane;
}
