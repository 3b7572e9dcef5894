#include "proto/heap/merlin.h"

#include "shm/hash.h"

enum {
	WAITING_LEAST = 4096, /* so that looking for cycles is rare */
	AHEAD = 8,
};

/* Anything may keep an unknown object alive, for any time. */
#define STAMP_UNKNOWN ((struct stamp){ UINT64_MAX - STAMP_CERTAIN, 0 })

struct scope {
	uint64_t id;
	struct indexes held;
};

static void scope_free(void *scope)
{
	g_free(((struct scope *)scope)->held.all);
	g_free(scope);
}

void merlin_init(struct merlin *merlin, void (*settled)(void *, const struct object *),
		 void *context)
{
	*merlin = (struct merlin){
		.settled = settled,
		.context = context,
		.scopes = g_hash_table_new_full(hash_id, g_int64_equal, scope_free, nullptr),
		.waiting_limit = WAITING_LEAST,
	};
	addresses_init(&merlin->addresses);
}

void merlin_free(struct merlin *merlin)
{
	objects_clear(&merlin->objects);
	addresses_free(&merlin->addresses);
	g_hash_table_unref(merlin->scopes);
	g_free(merlin->roots.all);
	g_free(merlin->waiting.all);
	g_free(merlin->work.all);
}

static inline struct stamp stamp_at(struct moment moment)
{
	return (struct stamp){ moment.allocation * 2 + STAMP_CERTAIN, moment.ns };
}

static inline struct stamp no_later_than(struct stamp stamp, struct moment limit)
{
	return stamp.rank / 2 <= limit.allocation
		       ? stamp
		       : (struct stamp){ limit.allocation * 2 + stamp.rank % 2, limit.ns };
}

/* Returns whether that is news. */
static inline bool raise_stamp(struct object *object, struct stamp stamp)
{
	if (object->is_freed)
		stamp = no_later_than(stamp, object->freed);
	if (stamp.rank <= object->stamp.rank)
		return false;
	object->stamp = stamp;
	return true;
}

static void report_and_remove(struct merlin *merlin, uint32_t index)
{
	const struct object *object = merlin_object(merlin, index);

	if (object->kind != OBJECT_UNKNOWN)
		merlin->settled(merlin->context, object);
	objects_remove(&merlin->objects, index);
}

/* It may be no object at all, which nothing would ever free; unless it is about to be swept. */
static void drop_if_idle_unknown(struct merlin *merlin, uint32_t index)
{
	const struct object *object = merlin_object(merlin, index);

	if (object->kind == OBJECT_UNKNOWN && !object->is_freed && !object->referrers &&
	    !object->edges_used && addresses_get(&merlin->addresses, object->address) == index) {
		addresses_take(&merlin->addresses, object->address);
		objects_remove(&merlin->objects, index);
	}
}

/* The object loses a reference that was good until `stamp`. If that settles it, it joins `work`. */
static inline void let_go(struct merlin *merlin, uint32_t index, struct stamp stamp)
{
	struct object *object = merlin_object(merlin, index);

	raise_stamp(object, stamp);
	if (--object->referrers > 0)
		return;

	if (object->is_freed) {
		uint32_t last = merlin->waiting.all[--merlin->waiting.count];

		merlin->waiting.all[object->link] = last;
		merlin_object(merlin, last)->link = object->link;
		indexes_push(&merlin->work, index);
	} else if (G_UNLIKELY(object->kind == OBJECT_UNKNOWN)) {
		drop_if_idle_unknown(merlin, index);
	}
}

/* The object at a place in a list, for a caller that goes through it and follows the pointers. */
static inline struct object *visit(const struct merlin *merlin, const struct indexes *list,
				   size_t i)
{
	if (i + 2 * AHEAD < list->count) {
		__builtin_prefetch(merlin_object(merlin, list->all[i + 2 * AHEAD]));
		__builtin_prefetch(&merlin_object(merlin, list->all[i + 2 * AHEAD])->link);
		EDGES_FOREACH(edge, merlin_object(merlin, list->all[i + AHEAD]))
			__builtin_prefetch(merlin_object(merlin, edge->target));
	}
	return merlin_object(merlin, list->all[i]);
}

static inline void settle_work(struct merlin *merlin)
{
	for (size_t i = 0; i < merlin->work.count; i++) {
		struct object *object = visit(merlin, &merlin->work, i);

		EDGES_FOREACH(edge, object)
			let_go(merlin, edge->target, object->stamp);
		report_and_remove(merlin, merlin->work.all[i]);
	}
	merlin->work.count = 0;
}

struct ranked {
	uint64_t rank;
	uint32_t index;
};

static int latest_first(const void *a, const void *b)
{
	uint64_t left = ((const struct ranked *)a)->rank, right = ((const struct ranked *)b)->rank;

	return (left < right) - (left > right);
}

/* Passes the object's stamp on to all that it leads to through marked objects. */
static void spread_stamp(struct merlin *merlin, uint32_t index)
{
	indexes_push(&merlin->work, index);
	for (size_t i = 0; i < merlin->work.count; i++) {
		struct object *object = visit(merlin, &merlin->work, i);

		EDGES_FOREACH(edge, object) {
			struct object *target = merlin_object(merlin, edge->target);

			if (raise_stamp(target, object->stamp) && target->is_marked)
				indexes_push(&merlin->work, edge->target);
		}
	}
	merlin->work.count = 0;
}

/* Settles marked objects that only each other point to. Latest first, each is visited once. */
static void settle_group(struct merlin *merlin, const struct indexes *group)
{
	g_autofree struct ranked *order = g_new(struct ranked, group->count + 1);

	for (size_t i = 0; i < group->count; i++)
		order[i] = (struct ranked){ merlin_object(merlin, group->all[i])->stamp.rank,
					    group->all[i] };
	qsort(order, group->count, sizeof(*order), latest_first);
	for (size_t i = 0; i < group->count; i++)
		if (merlin_object(merlin, order[i].index)->stamp.rank == order[i].rank)
			spread_stamp(merlin, order[i].index);

	for (size_t i = 0; i < group->count; i++) {
		struct object *object = visit(merlin, group, i);

		EDGES_FOREACH(edge, object)
			if (!merlin_object(merlin, edge->target)->is_marked)
				drop_if_idle_unknown(merlin, edge->target);
		report_and_remove(merlin, group->all[i]);
	}
}

/* Counts the pointers of those in `work` again, and of all that they hold back and unmark. */
static void keep_waiting(struct merlin *merlin)
{
	for (size_t i = 0; i < merlin->work.count; i++) {
		struct object *object = visit(merlin, &merlin->work, i);

		EDGES_FOREACH(edge, object) {
			struct object *target = merlin_object(merlin, edge->target);

			target->referrers++;
			if (target->is_marked)
				indexes_push(&merlin->work, edge->target);
			target->is_marked = false;
		}
	}
	merlin->work.count = 0;
}

/* Takes away the pointers among those that wait. What then has no referrer is in a dead cycle. */
static void settle_cycles(struct merlin *merlin)
{
	struct indexes *waiting = &merlin->waiting, dead = {};
	size_t count = waiting->count;

	for (size_t i = 0; i < count; i++) {
		struct object *object = visit(merlin, waiting, i);

		object->is_marked = true;
		EDGES_FOREACH(edge, object)
			merlin_object(merlin, edge->target)->referrers--;
	}
	for (size_t i = 0; i < count; i++) {
		struct object *object = merlin_object(merlin, waiting->all[i]);

		if (object->referrers > 0) {
			object->is_marked = false;
			indexes_push(&merlin->work, waiting->all[i]);
		}
	}
	keep_waiting(merlin);

	waiting->count = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t index = waiting->all[i];
		struct object *object = merlin_object(merlin, index);

		object->link = (uint32_t)waiting->count;
		indexes_push(object->is_marked ? &dead : waiting, index);
	}
	settle_group(merlin, &dead);
	g_free(dead.all);
	merlin->waiting_limit = 2 * waiting->count + WAITING_LEAST;
}

void merlin_sweep(struct merlin *merlin, uint32_t index, uint64_t ns)
{
	struct object *object = merlin_object(merlin, index);

	object->is_freed = true;
	object->freed = merlin->now;
	object->freed_ns = ns;
	object->stamp = no_later_than(object->stamp, merlin->now);
	if (object->referrers == 0) {
		indexes_push(&merlin->work, index);
		settle_work(merlin);
		return;
	}

	object->link = (uint32_t)merlin->waiting.count;
	indexes_push(&merlin->waiting, index);
	if (merlin->waiting.count >= merlin->waiting_limit)
		settle_cycles(merlin);
}

static uint32_t add(struct merlin *merlin, enum object_kind kind, uint64_t address,
		    struct stamp stamp)
{
	uint32_t index = objects_add(&merlin->objects, kind, address);

	merlin_object(merlin, index)->stamp = stamp;
	addresses_put(&merlin->addresses, address, index);
	return index;
}

static inline uint32_t find_or_add(struct merlin *merlin, uint64_t address)
{
	uint32_t index = addresses_get(&merlin->addresses, address);

	return G_LIKELY(index) ? index : add(merlin, OBJECT_UNKNOWN, address, STAMP_UNKNOWN);
}

struct object *merlin_allocate(struct merlin *merlin, uint64_t address, uint64_t ns)
{
	struct object *object;

	merlin->now = (struct moment){ merlin->now.allocation + 1, MAX(ns, merlin->now.ns) };
	/* The roots had this allocation's number, but not yet its time. */
	for (size_t i = 0; i < merlin->roots.count; i++) {
		object = merlin_object(merlin, merlin->roots.all[i]);
		if (object->stamp.rank == stamp_at(merlin->now).rank)
			object->stamp.ns = merlin->now.ns;
	}
	merlin->roots.count = 0;

	object = merlin_object(merlin,
			       add(merlin, OBJECT_ALLOCATED, address, stamp_at(merlin->now)));
	object->born = merlin->now;
	return object;
}

struct object *merlin_announce(struct merlin *merlin, uint64_t address, uint64_t ns)
{
	struct object *object = merlin_object(merlin, find_or_add(merlin, address));

	object->kind = OBJECT_PREEXISTING;
	object->born = (struct moment){ merlin->now.allocation, ns };
	object->stamp = stamp_at(merlin->now);
	/* After a late start it may have been garbage already. */
	object->stamp.rank -= merlin->is_whole ? 0 : STAMP_CERTAIN;
	return object;
}

void merlin_store(struct merlin *merlin, uint64_t address, uint64_t offset, uint64_t value)
{
	uint32_t holder =
		value ? find_or_add(merlin, address) : addresses_get(&merlin->addresses, address);
	uint32_t target = value ? find_or_add(merlin, value) : 0, old;
	struct edge *edge;

	if (!holder || (!target && !merlin_object(merlin, holder)->edges_used))
		return;

	edge = object_edge(merlin_object(merlin, holder), offset);
	old = edge->target;
	/* An announcement repeats pointers, also those of garbage. */
	if (old == target)
		return;

	edge->target = target;
	if (target)
		merlin_object(merlin, target)->referrers++;
	if (old) {
		let_go(merlin, old, stamp_at(merlin->now));
		settle_work(merlin);
	}
}

void merlin_root(struct merlin *merlin, uint64_t address)
{
	struct moment next = { merlin->now.allocation + 1, merlin->now.ns };
	uint32_t index = addresses_get(&merlin->addresses, address);

	if (index && raise_stamp(merlin_object(merlin, index), stamp_at(next)))
		indexes_push(&merlin->roots, index);
}

void merlin_hold(struct merlin *merlin, uint64_t address, uint64_t scope_id)
{
	struct scope *scope;
	uint32_t index;

	if (!address)
		return;

	scope = g_hash_table_lookup(merlin->scopes, &scope_id);
	if (!scope) {
		scope = g_new(struct scope, 1);
		*scope = (struct scope){ .id = scope_id };
		g_hash_table_add(merlin->scopes, scope);
	}
	index = find_or_add(merlin, address);
	merlin_object(merlin, index)->referrers++;
	indexes_push(&scope->held, index);
}

void merlin_release(struct merlin *merlin, uint64_t scope_id)
{
	void *found;
	struct scope *scope;

	if (!g_hash_table_steal_extended(merlin->scopes, &scope_id, &found, nullptr))
		return;

	scope = found;
	for (size_t i = 0; i < scope->held.count; i++)
		let_go(merlin, scope->held.all[i], stamp_at(merlin->now));
	scope_free(scope);
	settle_work(merlin);
}

void merlin_list_roots(const struct merlin *merlin, struct indexes *ret)
{
	GHashTableIter scopes;
	void *scope;

	for (g_hash_table_iter_init(&scopes, merlin->scopes);
	     g_hash_table_iter_next(&scopes, &scope, nullptr);) {
		const struct indexes *held = &((struct scope *)scope)->held;

		for (size_t i = 0; i < held->count; i++)
			indexes_push(ret, held->all[i]);
	}

	for (size_t i = 0; i < merlin->roots.count; i++) {
		const struct object *object = merlin_object(merlin, merlin->roots.all[i]);

		/* One that was freed since has lost that stamp, whoever has its index now. */
		if (object->kind != OBJECT_UNUSED &&
		    object->stamp.rank == stamp_at(merlin->now).rank + 2)
			indexes_push(ret, merlin->roots.all[i]);
	}
}

void merlin_settle_all(struct merlin *merlin)
{
	struct indexes group = {};

	merlin_list_roots(merlin, &group);
	while (group.count > 0)
		raise_stamp(merlin_object(merlin, group.all[--group.count]), stamp_at(merlin->now));

	for (uint32_t i = 1; i < merlin->objects.end; i++) {
		struct object *object = merlin_object(merlin, i);

		if (object->kind == OBJECT_UNUSED)
			continue;
		object->stamp = no_later_than(object->stamp, merlin->now);
		object->is_marked = true;
		indexes_push(&group, i);
	}
	settle_group(merlin, &group);
	g_free(group.all);

	objects_clear(&merlin->objects);
	addresses_clear(&merlin->addresses);
	g_hash_table_remove_all(merlin->scopes);
	merlin->roots.count = merlin->waiting.count = 0;
	merlin->waiting_limit = WAITING_LEAST;
}
