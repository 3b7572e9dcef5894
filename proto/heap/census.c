#include "proto/heap/census.h"

#include <inttypes.h>

#include "shm/hash.h"

enum {
	CACHED_OBJECTS_MAX = 32 * 1024
};

static void class_free(void *data)
{
	struct heap_class *class = data;

	histogram_clear(&class->lifetimes);
	histogram_clear(&class->lifetimes_ns);
	g_free(class);
}

char *heap_class_name(const struct heap_class *class)
{
	return class->name ? g_strdup(class->name) : g_strdup_printf("class %" PRIu64, class->id);
}

static struct heap_class *class_of(struct census *census, uint64_t id)
{
	struct heap_class **recent = &census->recent_classes[id * 0x9e3779b97f4a7c15 >> 58];

	if (G_LIKELY(*recent && (*recent)->id == id))
		return *recent;

	*recent = g_hash_table_lookup(census->classes_by_id, &id);
	if (!*recent) {
		*recent = g_new(struct heap_class, 1);
		**recent = (struct heap_class){ .id = id, .index = census->classes->len };
		g_ptr_array_add(census->classes, *recent);
		g_hash_table_add(census->classes_by_id, *recent);
	}
	return *recent;
}

/* An id that gets another name is another class from then on. */
static void name_class(struct census *census, uint64_t id, const char *name)
{
	const struct heap_class *class = class_of(census, id);

	if (class->name && !g_str_equal(class->name, name)) {
		g_hash_table_remove(census->classes_by_id, &id);
		memset(census->recent_classes, 0, sizeof(census->recent_classes));
	}
	class_of(census, id)->name = name;
}

static void count_lifetime(struct heap_class *class, const struct object *object,
			   struct moment last)
{
	if (object->kind == OBJECT_ALLOCATED) {
		histogram_add(&class->lifetimes, last.allocation - object->born.allocation);
		histogram_add(&class->lifetimes_ns, last.ns - MIN(object->born.ns, last.ns));
	}
	if (object->is_freed) {
		class->drag +=
			(double)object->size * (double)(object->freed.allocation - last.allocation);
		class->drag_ns += (double)object->size *
				  (double)(object->freed_ns - MIN(last.ns, object->freed_ns));
	}
}

static void on_settled(void *context, const struct object *object)
{
	struct census *census = context;
	struct moment last = { object->stamp.rank / 2,
			       object->stamp.rank / 2 > object->born.allocation ||
					       object->kind == OBJECT_ALLOCATED
				       ? object->stamp.ns
				       : object->born.ns };
	bool is_exact = (object->stamp.rank & STAMP_CERTAIN) &&
			(object->is_freed || !census->is_losing_track);
	bool has_died = object->is_freed || last.allocation < census->merlin.now.allocation;

	/* The last point of all is at the last allocation, and still counts what lasted until it.
	 */
	if (last.allocation < census->merlin.now.allocation)
		curve_change(&census->curve, last.allocation + 1, -object->size);
	else
		census->leaving += object->size;

	census->inexact += !is_exact;
	census_class(census, object->class_index)->inexact += !is_exact;
	if (is_exact && has_died)
		count_lifetime(census_class(census, object->class_index), object, last);
	if (census->lifetimes) {
		struct lifetime lifetime = {
			.number = object->kind == OBJECT_ALLOCATED ? object->born.allocation : 0,
			.size = object->size,
			.born_ns = object->born.ns,
			.last_reachable = last,
			.freed = { object->freed.allocation, object->freed_ns },
			.class_index = object->class_index,
			.is_exact = is_exact,
			.is_freed = object->is_freed,
		};

		g_array_append_val(census->lifetimes, lifetime);
	}
}

struct census *census_new(void)
{
	struct census *census = g_new(struct census, 1);

	*census = (struct census){
		.classes = g_ptr_array_new_with_free_func(class_free),
		.collections = g_array_new(false, false, sizeof(struct collection)),
		.classes_by_id = g_hash_table_new(hash_id, g_int64_equal),
		.swept = g_array_new(false, false, sizeof(uint32_t)),
	};
	curve_init(&census->curve);
	merlin_init(&census->merlin, on_settled, census);
	return census;
}

void census_free(struct census *census)
{
	merlin_free(&census->merlin);
	curve_free(&census->curve);
	g_hash_table_unref(census->classes_by_id);
	g_ptr_array_unref(census->classes);
	g_array_unref(census->collections);
	g_array_unref(census->swept);
	g_clear_pointer(&census->lifetimes, g_array_unref);
	g_free(census->process_name);
	g_free(census);
}

/* The one that runs, or else the last, whose sweeping may go on after its end. May be nullptr. */
static struct collection *current_collection(const struct census *census)
{
	unsigned number = census->running ? census->running : census->collections->len;

	return number ? &g_array_index(census->collections, struct collection, number - 1)
		      : nullptr;
}

static void sweep(struct census *census, uint32_t index, uint64_t ns)
{
	struct collection *collection = current_collection(census);
	const struct object *object;

	if (!index)
		return;

	object = merlin_object(&census->merlin, index);
	if (object->kind != OBJECT_UNKNOWN) {
		struct heap_class *class = census_class(census, object->class_index);

		class->live_objects--;
		class->live_bytes -= object->size;
		census->occupied -= object->size;
		if (collection) {
			collection->freed_objects++;
			collection->freed_bytes += object->size;
		}
	}
	merlin_sweep(&census->merlin, index, ns);
}

static void sweep_range(struct census *census, const struct heap_step *step)
{
	addresses_take_range(&census->merlin.addresses, step->words[0], step->words[1],
			     census->swept);
	/* The newest first, as they tend to point to older ones, which then need not wait. */
	for (unsigned i = census->swept->len; i-- > 0;)
		sweep(census, g_array_index(census->swept, uint32_t, i), step->ns);
}

static void occupy(struct census *census, struct object *object, struct heap_class *class,
		   uint64_t size)
{
	object->size = size;
	object->class_index = class->index;
	class->live_objects++;
	class->live_bytes += size;
	class->peak_bytes = MAX(class->peak_bytes, class->live_bytes);
	census->occupied += size;
	census->peak_occupied = MAX(census->peak_occupied, census->occupied);
}

static void allocate(struct census *census, const struct heap_step *step)
{
	struct merlin *merlin = &census->merlin;
	struct heap_class *class = class_of(census, step->words[2]);
	uint64_t address = step->words[0], size = step->words[1];

	if (G_UNLIKELY(addresses_get(&merlin->addresses, address)))
		sweep(census, addresses_take(&merlin->addresses, address), step->ns);
	if (census->before_allocation)
		census->before_allocation(census->context, census, step);

	occupy(census, merlin_allocate(merlin, address, step->ns), class, size);
	class->allocations++;
	class->bytes += size;
	merlin->is_whole = census->is_exact;

	curve_change(&census->curve, merlin->now.allocation, size - census->leaving);
	census->leaving = 0;
	curve_sample(&census->curve, merlin->now, census->occupied, census->is_exact);
}

static void announce(struct census *census, const struct heap_step *step)
{
	struct merlin *merlin = &census->merlin;
	struct heap_class *class = class_of(census, step->words[2]);
	uint64_t address = step->words[0], size = step->words[1];
	uint32_t index = addresses_get(&merlin->addresses, address);

	/* An announcement that was made for another session's sake changes nothing. */
	if (index && merlin_object(merlin, index)->kind != OBJECT_UNKNOWN)
		return;

	occupy(census, merlin_announce(merlin, address, step->ns), class, size);
	class->preexisting++;
	census->leaving -= size;
}

static void move(struct census *census, const struct heap_step *step)
{
	struct addresses *addresses = &census->merlin.addresses;
	struct collection *collection = current_collection(census);
	uint32_t index = addresses_take(addresses, step->words[0]);
	struct object *object;

	if (!index) {
		sweep(census, addresses_take(addresses, step->words[1]), step->ns);
		return;
	}

	object = merlin_object(&census->merlin, index);
	object->address = step->words[1];
	if (step->op == HEAP_PROMOTE && object->kind == OBJECT_ALLOCATED && !object->is_promoted) {
		object->is_promoted = true;
		census_class(census, object->class_index)->promoted++;
	}
	if (collection && step->op == HEAP_PROMOTE)
		collection->promoted_bytes += object->size;
	else if (collection)
		collection->copied_bytes += object->size;
	sweep(census, addresses_put(addresses, object->address, index), step->ns);
}

static void begin_collection(struct census *census, const struct heap_step *step)
{
	struct collection collection = {
		.name = step->name,
		.allocation = census->merlin.now.allocation,
		.start_ns = step->ns,
		.bytes_before = census->occupied,
		.is_known = census->is_exact,
		.outer = census->running,
	};

	g_array_append_val(census->collections, collection);
	census->running = census->collections->len;
}

static void end_collection(struct census *census, const struct heap_step *step)
{
	struct collection *collection = current_collection(census);

	if (census->running) {
		collection->end_ns = MAX(step->ns, collection->start_ns);
		census->running = collection->outer;
	}
}

static void become_exact(struct census *census, const struct heap_step *step)
{
	census->name = step->name;
	if (census->is_exact)
		return;
	census->is_exact = true;
	census->exact_from = (struct moment){ census->merlin.now.allocation + 1, step->ns };
	census->merlin.is_whole = step->op == HEAP_NEW;
}

static void lose_track(struct census *census)
{
	if (census->is_in_gap)
		return;

	census->gaps++;
	census->is_in_gap = census->is_losing_track = true;
	merlin_settle_all(&census->merlin);
	census->is_losing_track = census->is_exact = census->merlin.is_whole = false;

	for (; census->running; census->running = current_collection(census)->outer)
		current_collection(census)->is_known = false;
	census->occupied = 0;
	for (unsigned i = 0; i < census->classes->len; i++)
		census_class(census, i)->live_objects = census_class(census, i)->live_bytes = 0;
}

static void take_step(struct census *census, const struct heap_step *step)
{
	struct merlin *merlin = &census->merlin;
	const uint64_t *words = step->words;

	switch (step->op) {
	case HEAP_NEW:
	case HEAP_EPOCH:
		become_exact(census, step);
		break;
	case HEAP_SKIPPED:
		lose_track(census);
		return;
	case HEAP_CLASS:
		name_class(census, step->id, step->name);
		break;
	case HEAP_ALLOC:
		allocate(census, step);
		break;
	case HEAP_PREEXISTING:
		announce(census, step);
		break;
	case HEAP_STORE:
		merlin_store(merlin, words[0], words[1], words[2]);
		break;
	case HEAP_ROOT:
		merlin_root(merlin, words[0]);
		break;
	case HEAP_HOLD:
		merlin_hold(merlin, words[0], words[1]);
		break;
	case HEAP_RELEASE:
		merlin_release(merlin, words[0]);
		break;
	case HEAP_COPY:
	case HEAP_PROMOTE:
		move(census, step);
		break;
	case HEAP_FREE:
		sweep(census, addresses_take(&merlin->addresses, words[0]), step->ns);
		break;
	case HEAP_FREE_RANGE:
		sweep_range(census, step);
		break;
	case HEAP_GC_BEGIN:
		begin_collection(census, step);
		break;
	case HEAP_GC_END:
		end_collection(census, step);
		break;
	default:
		break;
	}
	census->is_in_gap = false;
}

/*
 * A record leads from an address to a page, an object and the slot's old target, each a cache miss
 * that waits for the one before. Those of different records can overlap.
 */
static void prefetch_queue(struct census *census)
{
	const struct heap_step *const first = census->queue, *const end = first + census->queued;
	const struct merlin *merlin = &census->merlin;
	const struct addresses *addresses = &merlin->addresses;
	struct object *objects[CENSUS_QUEUE_SIZE];

	for (const struct heap_step *step = first; step < end; step++) {
		addresses_prefetch(addresses, step->words[0]);
		if (step->op == HEAP_STORE)
			addresses_prefetch(addresses, step->words[2]);
	}
	for (const struct heap_step *step = first; step < end; step++) {
		objects[step - first] =
			merlin_object(merlin, addresses_get(addresses, step->words[0]));
		__builtin_prefetch(objects[step - first]);
		if (step->op == HEAP_STORE)
			__builtin_prefetch(
				merlin_object(merlin, addresses_get(addresses, step->words[2])));
		else
			__builtin_prefetch(&objects[step - first]->address);
	}
	for (const struct heap_step *step = first; step < end; step++)
		if (step->op == HEAP_STORE)
			__builtin_prefetch(merlin_object(
				merlin, object_target(objects[step - first], step->words[1])));
}

static void take_queue(struct census *census)
{
	prefetch_queue(census);
	for (unsigned i = 0; i < census->queued; i++)
		take_step(census, &census->queue[i]);
	census->queued = 0;
}

void census_take(struct census *census, const struct heap_step *step)
{
	census->records++;
	if (G_LIKELY(census->queued == 0 && census->merlin.objects.end < CACHED_OBJECTS_MAX)) {
		take_step(census, step);
		return;
	}
	census->queue[census->queued++] = *step;
	if (census->queued == CENSUS_QUEUE_SIZE)
		take_queue(census);
}

void census_gap(struct census *census)
{
	take_queue(census);
	lose_track(census);
}

/* Preexisting objects come last. */
static int by_number(const void *a, const void *b)
{
	const struct lifetime *left = a, *right = b;

	if (left->number != right->number)
		return left->number - 1 < right->number - 1 ? -1 : 1;
	return (left->born_ns > right->born_ns) - (left->born_ns < right->born_ns);
}

void census_finish(struct census *census)
{
	take_queue(census);
	merlin_settle_all(&census->merlin);
	curve_finish(&census->curve);
	if (census->lifetimes)
		g_array_sort(census->lifetimes, by_number);
}

const struct curve_point *census_peak(const struct census *census)
{
	const struct curve_point *peak = nullptr;

	for (unsigned i = 0; i < census->curve.points->len; i++) {
		const struct curve_point *point =
			&g_array_index(census->curve.points, struct curve_point, i);

		if (!peak || point->reachable > peak->reachable)
			peak = point;
	}
	return peak;
}

static int most_bytes_first(const void *a, const void *b)
{
	const struct heap_class *left = *(void *const *)a, *right = *(void *const *)b;

	return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

GPtrArray *census_classes_by_bytes(const struct census *census)
{
	GPtrArray *classes = g_ptr_array_new();

	for (uint32_t i = 0; i < census->classes->len; i++)
		if (census_class(census, i)->allocations || census_class(census, i)->preexisting)
			g_ptr_array_add(classes, census_class(census, i));
	g_ptr_array_sort(classes, most_bytes_first);
	return classes;
}
