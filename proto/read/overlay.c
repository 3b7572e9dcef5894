#include "proto/read/overlay.h"

#include "proto/event/state.h"
#include "proto/read/overlay_states.h"

enum {
	PUMP_ITEMS = 1024
};

/* An event that is passed on. Counted by g_rc_box_acquire(). */
struct original {
	struct thread *thread;
	uint64_t track_id;
	const char *track_name;
	uint8_t track_kind;
	/* Of a begin. */
	bool has_ended;
	uint64_t known_until; /* the end of the last file that has it */
};

/* The open spans of a track, outermost first. */
struct pile {
	uint64_t key, last_time;
	GPtrArray *spans;
};

/* The events of one moment that cannot be told apart. A file's first is the others' first. */
struct twins {
	uint64_t key;
	uint32_t file, count; /* that file has had so far */
	GPtrArray *originals;
};

struct overlay {
	struct stage intake;
	struct sorter *sorter;
	GArray *end_times;  /* by file */
	GPtrArray *threads; /* references, by index */
	GStringChunk *track_names;

	struct stage *next;
	uint64_t time, last_track_id;
	GHashTable *twins;     /* at that time */
	GHashTable *in_files;  /* of struct pile, as each file has them */
	GHashTable *in_result; /* the same, as they are passed on */
	/* By pid: the latest of `end_times` among the files whose history of it has begun. */
	GHashTable *known_until;
	struct overlay_states *states;
};

static void take_in(struct stage *stage, struct item *item)
{
	struct overlay *overlay = (struct overlay *)stage;
	void **thread = table_entry(overlay->threads, item->event.thread->index);

	if (item->event.kind > EVENT_COMPLETE)
		return;
	if (!*thread)
		*thread = thread_ref(item->event.thread);
	if (item->track_kind)
		item->track_name =
			g_string_chunk_insert_const(overlay->track_names, item->track_name);
	item->file = overlay->end_times->len - 1;
	sorter_add(overlay->sorter, item, item->file);
}

static uint64_t *end_time_of(const struct overlay *overlay, const struct item *item)
{
	return &g_array_index(overlay->end_times, uint64_t, item->file);
}

static uint64_t track_key(const struct thread *thread, uint8_t track_kind, uint64_t track_id)
{
	return hash_word(hash_word(0, (uint64_t)thread->process->pid << 8 | track_kind),
			 track_kind ? track_id : (uint64_t)thread->tid);
}

static struct pile *pile_of(GHashTable *piles, uint64_t key)
{
	struct pile *pile = g_hash_table_lookup(piles, &key);

	if (!pile) {
		pile = g_new(struct pile, 1);
		*pile = (struct pile){ key, 0, g_ptr_array_new_with_free_func(g_rc_box_release) };
		g_hash_table_add(piles, pile);
	}
	return pile;
}

static void free_pile(void *pile)
{
	g_ptr_array_unref(((struct pile *)pile)->spans);
	g_free(pile);
}

/* There is no end of async tracks. */
static void put_away(GHashTable *piles, struct pile *pile, uint8_t track_kind)
{
	if (track_kind && pile->spans->len == 0)
		g_hash_table_remove(piles, pile);
}

static struct original *top_of(const struct pile *pile)
{
	return pile->spans->len > 0 ? pile->spans->pdata[pile->spans->len - 1] : nullptr;
}

static void pop(struct pile *pile)
{
	g_ptr_array_set_size(pile->spans, (int)pile->spans->len - 1);
}

static void move_beside(struct item *item, const struct original *span)
{
	/* Sites and keys are their process's, and a pid may have had another. */
	if (span->thread->process != item->event.thread->process)
		return;
	if (!item->track_kind)
		item->event.thread = span->thread;
	item->id = span->track_id;
	item->track_name = span->track_name;
	item->track_kind = span->track_kind;
}

static void end_top(struct overlay *overlay, struct pile *pile, struct item *end)
{
	struct original *span = top_of(pile);

	if (span->thread->process != end->event.thread->process) {
		end->event.thread = span->thread;
		end->event.extras_size = 0;
	}
	move_beside(end, span);
	span->has_ended = true;
	pile->last_time = end->event.time;
	stage_pass(overlay->next, end);
	pop(pile);
}

static void truncate_top(struct overlay *overlay, struct pile *pile)
{
	struct item end = { .event = { .kind = EVENT_END,
				       .flags = EVENT_TRUNCATED,
				       .time = pile->last_time,
				       .thread = top_of(pile)->thread },
			    .track_kind = top_of(pile)->track_kind };

	end_top(overlay, pile, &end);
}

static void take_end(struct overlay *overlay, const struct original *span, struct item *end)
{
	struct pile *pile;

	if (span->has_ended)
		return;
	pile = pile_of(overlay->in_result,
		       track_key(span->thread, span->track_kind, span->track_id));
	while (top_of(pile) != span)
		truncate_top(overlay, pile);
	end_top(overlay, pile, end);
	put_away(overlay->in_result, pile, span->track_kind);
}

/* `outer` is the span that the item's file has around it, or nullptr. */
static struct original *take_new(struct overlay *overlay, struct item *item,
				 const struct original *outer)
{
	struct original *original = g_rc_box_new(struct original);
	const struct event *event = &item->event;
	struct pile *pile;

	/* Each file has its own ids for shared tracks, and uses those of async ones again. */
	if (outer && item->track_kind)
		move_beside(item, outer);
	else if (item->track_kind == TRACK_ASYNC)
		item->id = ++overlay->last_track_id;

	pile = pile_of(overlay->in_result, track_key(event->thread, item->track_kind, item->id));
	/* A span whose files are over must not adopt what comes later. */
	while (top_of(pile) && top_of(pile)->known_until < event->time)
		truncate_top(overlay, pile);
	if (top_of(pile))
		move_beside(item, top_of(pile));

	*original = (struct original){ event->thread,    item->id, item->track_name,
				       item->track_kind, false,    0 };
	if (event->kind == EVENT_BEGIN)
		g_ptr_array_add(pile->spans, g_rc_box_acquire(original));
	if (event->kind <= EVENT_INSTANT)
		pile->last_time = event->time;
	put_away(overlay->in_result, pile, item->track_kind);
	stage_pass(overlay->next, item);
	return original;
}

static void free_twins(void *twins)
{
	g_ptr_array_unref(((struct twins *)twins)->originals);
	g_free(twins);
}

static struct twins *twins_of(struct overlay *overlay, const struct item *item)
{
	const struct event *event = &item->event;
	/* A file need not say which thread wrote a counter or used a shared track. */
	uint64_t key =
		track_key(event->thread, item->track_kind || event->kind == EVENT_COUNTER, 0);
	struct twins *twins;

	key = hash_text(hash_word(key, event->kind), event_name(event));
	key = hash_text(key, text_of(event->site->category->name));
	if (event->time != overlay->time)
		g_hash_table_remove_all(overlay->twins);
	overlay->time = event->time;

	twins = g_hash_table_lookup(overlay->twins, &key);
	if (!twins) {
		twins = g_new(struct twins, 1);
		*twins = (struct twins){ key, item->file, 0,
					 g_ptr_array_new_with_free_func(g_rc_box_release) };
		g_hash_table_add(overlay->twins, twins);
	}
	twins->count = twins->file == item->file ? twins->count + 1 : 1;
	twins->file = item->file;
	return twins;
}

/* Whether the item says that a ring overwrote what another file has. */
static bool is_made_good(struct overlay *overlay, const struct item *item)
{
	void *pid = GINT_TO_POINTER(item->event.thread->process->pid);
	const uint64_t *known = g_hash_table_lookup(overlay->known_until, pid);
	uint64_t *end = end_time_of(overlay, item);

	/* Begins may be from before the history. */
	if (item->event.kind != EVENT_BEGIN && (!known || *known < *end))
		g_hash_table_insert(overlay->known_until, pid, end);
	return item->event.site == &site_history_starts && known && *known >= item->event.time;
}

/* `in_file` is the item's track as its file has it. */
static void take_other(struct overlay *overlay, struct pile *in_file, struct item *item)
{
	struct twins *twins = twins_of(overlay, item);
	uint64_t end_time = *end_time_of(overlay, item);
	bool is_begin = item->event.kind == EVENT_BEGIN;
	struct original *original;

	if (twins->count > twins->originals->len)
		g_ptr_array_add(twins->originals, take_new(overlay, item, top_of(in_file)));
	original = twins->originals->pdata[twins->count - 1];
	original->known_until = MAX(original->known_until, end_time);
	if (is_begin)
		g_ptr_array_add(in_file->spans, g_rc_box_acquire(original));
}

static void take_sorted(struct overlay *overlay, struct item *item)
{
	uint8_t track_kind = item->track_kind;
	uint64_t key = hash_word(track_key(item->event.thread, track_kind, item->id), item->file);
	struct pile *in_file = pile_of(overlay->in_files, key);

	if (item->event.kind != EVENT_END) {
		take_other(overlay, in_file, item);
	} else if (top_of(in_file)) {
		take_end(overlay, top_of(in_file), item);
		pop(in_file);
	}
	put_away(overlay->in_files, in_file, track_kind);
}

int overlay_pump(struct overlay *overlay, struct stage *next)
{
	struct item item;

	overlay->next = next;
	for (unsigned i = 0; i < PUMP_ITEMS; i++) {
		if (!sorter_next(overlay->sorter, &item))
			return sorter_error(overlay->sorter);
		if (event_is_state(&item.event))
			overlay_states_take(overlay->states, &item, next);
		else if (!is_made_good(overlay, &item))
			take_sorted(overlay, &item);
	}
	return 1;
}

struct stage *overlay_next_file(struct overlay *overlay, uint64_t end_time)
{
	g_array_append_val(overlay->end_times, end_time);
	return &overlay->intake;
}

int overlay_seal(struct overlay *overlay)
{
	sorter_seal(overlay->sorter, false);
	sorter_rewind(overlay->sorter);
	return sorter_error(overlay->sorter);
}

struct overlay *overlay_new(struct scratch *scratch)
{
	struct overlay *overlay = g_new(struct overlay, 1);

	*overlay = (struct overlay){
		.intake = { take_in },
		.sorter = sorter_new(scratch),
		.end_times = g_array_new(false, false, sizeof(uint64_t)),
		.threads = g_ptr_array_new_with_free_func((GDestroyNotify)thread_unref),
		.track_names = g_string_chunk_new(4096),
		.twins = g_hash_table_new_full(hash_id, g_int64_equal, free_twins, nullptr),
		.in_files = g_hash_table_new_full(hash_id, g_int64_equal, free_pile, nullptr),
		.in_result = g_hash_table_new_full(hash_id, g_int64_equal, free_pile, nullptr),
		.known_until = g_hash_table_new(nullptr, nullptr),
		.states = overlay_states_new(),
	};
	return overlay;
}

void overlay_free(struct overlay *overlay)
{
	if (!overlay)
		return;
	sorter_free(overlay->sorter);
	g_array_unref(overlay->end_times);
	g_ptr_array_unref(overlay->threads);
	g_string_chunk_free(overlay->track_names);
	g_hash_table_unref(overlay->twins);
	g_hash_table_unref(overlay->in_files);
	g_hash_table_unref(overlay->in_result);
	g_hash_table_unref(overlay->known_until);
	overlay_states_free(overlay->states);
	g_free(overlay);
}
