#include "proto/heap/malloc.h"

#include "proto/heap/malloc_blocks.h"
#include "proto/heap/malloc_names.h"
#include "shm/hash.h"

enum {
	RECENT_STACKS = 4096
};

struct image {
	struct malloc_image public;
	struct malloc_names names;
	struct malloc_blocks blocks;
	GHashTable *places; /* their indices plus one, by stack */
	uint64_t n_peaks;
	/* A block that came before the free of the one it replaced, with the same timestamp. */
	uint64_t tied_address, tied_time;
	struct {
		uint64_t id;
		uint32_t place; /* its index plus one */
	} recent[RECENT_STACKS];
};

/* A program with its own copy of libtracedd has each thread twice, and they share this. */
struct worker {
	uint64_t key; /* pid and tid */
	unsigned refs, depth;
	uint64_t last_allocated;
	struct malloc_block last_freed;
	bool last_freed_was_temporary;
	uint32_t spans[TRACK_DEPTH_MAX + 1]; /* their numbers, from 1; 0 is no span */
};

struct profile {
	struct malloc_profile public;
	struct malloc_observer *observer;
	struct malloc_tree tree;
	GPtrArray *images, *workers; /* by the index of the process and of the thread */
	GHashTable *workers_by_key, *spans_by_name;
	GString *scratch;
};

static struct malloc_span *add_span(struct profile *profile, const char *name)
{
	struct malloc_span *span = g_new0(struct malloc_span, 1);

	span->name = g_utf8_make_valid(name, -1);
	span->number = profile->public.spans->len;
	g_ptr_array_add(profile->public.spans, span);
	return span;
}

static void span_free(void *span)
{
	g_free(((struct malloc_span *)span)->name);
	g_free(span);
}

static uint32_t span_number(struct profile *profile, struct text text)
{
	const char *name = g_string_append_len(g_string_truncate(profile->scratch, 0), text.bytes,
					       (gssize)text.size)
				   ->str;
	struct malloc_span *span = g_hash_table_lookup(profile->spans_by_name, name);

	if (!span) {
		span = add_span(profile, name);
		g_hash_table_insert(profile->spans_by_name, g_strdup(name), span);
	}
	return span->number;
}

G_GNUC_NO_INLINE static struct worker *add_worker(struct profile *profile, struct thread *thread)
{
	uint64_t key = (uint64_t)thread->process->pid << 32 | (uint32_t)thread->tid;
	struct worker *worker = g_hash_table_lookup(profile->workers_by_key, &key);

	if (!worker) {
		worker = g_new0(struct worker, 1);
		worker->key = key;
		g_hash_table_add(profile->workers_by_key, worker);
	}
	worker->refs++;
	return *table_entry(profile->workers, thread->index) = worker;
}

static inline struct worker *worker_of(struct profile *profile, struct thread *thread)
{
	struct worker *worker = *table_entry(profile->workers, thread->index);

	return worker ? worker : add_worker(profile, thread);
}

static struct malloc_place *place_at(struct image *image, uint32_t index)
{
	struct malloc_place *place =
		&g_array_index(image->public.places, struct malloc_place, index);

	if (place->peaks_seen != image->n_peaks) {
		place->at_peak = place->now;
		place->peaks_seen = image->n_peaks;
	}
	return place;
}

G_GNUC_NO_INLINE static uint32_t find_place(struct image *image, uint64_t id)
{
	struct malloc_place place = { .stack = malloc_names_stack(&image->names, id) };
	uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(image->places, place.stack));

	if (!found) {
		found = g_array_append_val(image->public.places, place)->len;
		g_hash_table_insert(image->places, place.stack, GUINT_TO_POINTER(found));
	}
	return found;
}

static inline uint32_t place_of(struct image *image, uint64_t id)
{
	auto recent = &image->recent[id % RECENT_STACKS];

	if (recent->id != id || !recent->place) {
		recent->id = id;
		recent->place = find_place(image, id);
	}
	return recent->place - 1;
}

static struct malloc_figures *figures_of_span(struct profile *profile,
					      const struct malloc_block *block)
{
	return &((struct malloc_span *)profile->public.spans->pdata[block->span])->figures;
}

/* A `sign` of -1 takes it back. */
static inline void add(struct malloc_sums *sums, uint64_t size, int sign)
{
	sums->count += (uint64_t)sign;
	sums->bytes += (uint64_t)sign * size;
}

static inline void add_allocation(struct malloc_figures *figures, uint64_t size)
{
	add(&figures->allocated, size, 1);
	figures->held += size;
	figures->peak = MAX(figures->peak, figures->held);
}

static inline void add_free(struct malloc_figures *figures, uint64_t size, bool temporary, int sign)
{
	add(&figures->freed, size, sign);
	figures->held -= (uint64_t)sign * size;
	if (temporary) {
		add(&figures->temporary, size, sign);
		figures->largest_temporary = MAX(figures->largest_temporary, size);
	}
}

static inline void count_free(struct profile *profile, struct image *image,
			      const struct malloc_block *block, bool temporary, int sign)
{
	struct malloc_place *place = place_at(image, block->place);
	uint64_t size = block->size;

	add(&place->now.freed, size, sign);
	image->public.held -= (uint64_t)sign * size;
	add_free(&profile->public.total, size, temporary, sign);
	add_free(&place->stack->figures, size, temporary, sign);
	add_free(figures_of_span(profile, block), size, temporary, sign);
}

static inline void take_allocation(struct profile *profile, struct image *image,
				   struct worker *worker, const uint64_t *words)
{
	uint64_t address = words[0], size = words[1];
	uint32_t known = *malloc_blocks_find(&image->blocks, address);
	struct malloc_block *block =
		known ? &image->blocks.all[known] : malloc_blocks_add(&image->blocks, address);
	struct malloc_place *place;

	if (G_UNLIKELY(known)) {
		count_free(profile, image, block, false, 1);
		image->tied_address = address;
		image->tied_time = image->public.time;
	}
	block->size = size;
	block->place = place_of(image, words[2]);
	block->span = worker->spans[worker->depth];
	worker->last_allocated = address;

	place = place_at(image, block->place);
	add(&place->now.allocated, size, 1);
	add_allocation(&profile->public.total, size);
	add_allocation(&place->stack->figures, size);
	add_allocation(figures_of_span(profile, block), size);

	image->public.held += size;
	if (image->public.held > image->public.peak) {
		image->public.peak = image->public.held;
		image->public.peak_time = image->public.time;
		image->n_peaks++;
	}
}

static void copy_contents(struct malloc_block *to, const struct malloc_block *from)
{
	to->size = from->size;
	to->place = from->place;
	to->span = from->span;
}

static inline void take_free(struct profile *profile, struct image *image, struct worker *worker,
			     uint64_t address)
{
	uint32_t *link = malloc_blocks_find(&image->blocks, address);
	bool temporary = worker->last_allocated == address;

	worker->last_freed.address = 0;
	if (temporary)
		worker->last_allocated = 0;

	if (G_UNLIKELY(address == image->tied_address && image->public.time <= image->tied_time)) {
		image->tied_address = 0;
	} else if (*link) { /* or else it is from before a fork */
		const struct malloc_block *block = &image->blocks.all[*link];

		worker->last_freed.address = address;
		worker->last_freed_was_temporary = temporary;
		copy_contents(&worker->last_freed, block);
		count_free(profile, image, block, temporary, 1);
		malloc_blocks_remove(&image->blocks, link);
	}
}

static void take_back_free(struct profile *profile, struct image *image, struct worker *worker,
			   uint64_t address)
{
	if (worker->last_freed.address != address || *malloc_blocks_find(&image->blocks, address) ||
	    worker->last_freed.place >= image->public.places->len)
		return;
	count_free(profile, image, &worker->last_freed, worker->last_freed_was_temporary, -1);
	copy_contents(malloc_blocks_add(&image->blocks, address), &worker->last_freed);
}

static void end_image(struct profile *profile, uint32_t index)
{
	struct image *image = g_steal_pointer(table_entry(profile->images, index));

	if (!image)
		return;

	profile->public.total.held -= image->public.held;
	for (size_t i = 1; i < image->blocks.count; i++) {
		const struct malloc_block *block = &image->blocks.all[i];

		if (block->address) {
			place_at(image, block->place)->stack->figures.held -= block->size;
			figures_of_span(profile, block)->held -= block->size;
		}
	}
	for (uint32_t i = 0; i < image->public.places->len; i++)
		(void)place_at(image, i);
	if (profile->observer->ended)
		profile->observer->ended(profile->observer, &image->public);

	process_unref(image->public.process);
	g_array_unref(image->public.places);
	g_hash_table_unref(image->places);
	malloc_names_destroy(&image->names);
	malloc_blocks_destroy(&image->blocks);
	g_free(image);
}

G_GNUC_NO_INLINE static struct image *start_image(struct profile *profile, struct process *process)
{
	struct image *image = g_new0(struct image, 1);

	for (uint32_t i = 0; i < profile->images->len; i++) {
		const struct image *earlier = profile->images->pdata[i];

		if (earlier && earlier->public.process->id == process->id)
			end_image(profile, i);
	}

	image->public.process = process_ref(process);
	image->public.places = g_array_new(false, false, sizeof(struct malloc_place));
	image->places = g_hash_table_new(nullptr, nullptr);
	malloc_names_init(&image->names, &profile->tree);
	malloc_blocks_init(&image->blocks);
	profile->public.n_images++;
	return *table_entry(profile->images, process->index) = image;
}

static void take_record(struct profile *profile, const struct event *event,
			const struct heap_record *record)
{
	struct process *process = event->thread->process;
	struct image *image = *table_entry(profile->images, process->index);
	struct worker *worker = worker_of(profile, event->thread);

	if (!image || record->op == MALLOC_START)
		image = start_image(profile, process);
	image->public.time = event->time;
	if (!record->words[0])
		return;

	if (record->op == MALLOC_ALLOC)
		take_allocation(profile, image, worker, record->words);
	else if (record->op == MALLOC_FREE)
		take_free(profile, image, worker, record->words[0]);
	else if (record->op == MALLOC_STACK)
		malloc_names_add_stack(&image->names, record, profile->observer);
	else if (record->op == MALLOC_MODULE)
		malloc_names_add_module(&image->names, record);
	else if (record->op == MALLOC_KEEP)
		take_back_free(profile, image, worker, record->words[0]);

	if (profile->observer->changed)
		profile->observer->changed(profile->observer, &image->public);
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct profile *profile = (struct profile *)sink;
	struct heap_record record;
	struct worker *worker;

	if (heap_record_read(event, &record)) {
		if (!heap_record_is_collected(&record))
			take_record(profile, event, &record);
		return;
	}
	if (event->kind > EVENT_END || event->track ||
	    g_str_equal(event->site->name, site_waiting.name))
		return;

	worker = worker_of(profile, event->thread);
	if (event->kind == EVENT_BEGIN && worker->depth < TRACK_DEPTH_MAX)
		worker->spans[++worker->depth] = span_number(profile, event_name(event));
	else if (event->kind == EVENT_END && worker->depth > 0)
		worker->depth--;
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	struct profile *profile = (struct profile *)sink;
	struct worker *worker = g_steal_pointer(table_entry(profile->workers, thread->index));

	if (worker && --worker->refs == 0)
		g_hash_table_remove(profile->workers_by_key, worker);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	end_image((struct profile *)sink, process->index);
}

struct malloc_profile *malloc_profile_new(struct malloc_observer *observer)
{
	static struct malloc_observer nobody;
	struct profile *profile = g_new0(struct profile, 1);

	malloc_tree_init(&profile->tree);
	profile->public = (struct malloc_profile){
		.sink = { .event = on_event,
			  .thread_gone = on_thread_gone,
			  .process_gone = on_process_gone },
		.stacks = profile->tree.stacks,
		.spans = g_ptr_array_new_with_free_func(span_free),
	};
	profile->observer = observer ? observer : &nobody;
	profile->images = g_ptr_array_new();
	profile->workers = g_ptr_array_new();
	profile->workers_by_key = g_hash_table_new_full(hash_id, g_int64_equal, g_free, nullptr);
	profile->spans_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
	profile->scratch = g_string_new(nullptr);
	add_span(profile, "[no span]");
	return &profile->public;
}

void malloc_profile_finish(struct malloc_profile *public)
{
	struct profile *profile = (struct profile *)public;

	for (uint32_t i = 0; i < profile->images->len; i++)
		end_image(profile, i);
}

void malloc_profile_free(struct malloc_profile *public)
{
	struct profile *profile = (struct profile *)public;

	malloc_profile_finish(public);
	g_ptr_array_unref(profile->images);
	g_ptr_array_unref(profile->workers);
	g_ptr_array_unref(public->spans);
	g_hash_table_unref(profile->workers_by_key);
	g_hash_table_unref(profile->spans_by_name);
	g_string_free(profile->scratch, true);
	malloc_tree_destroy(&profile->tree);
	g_free(profile);
}
