#include "proto/read/joiner.h"

/* The open spans of one track. */
struct chain {
	uint64_t key;
	uint64_t owner;     /* the id of the thread */
	GArray *spans;      /* a hash of each one's start and name */
	unsigned file;      /* in which it last changed */
	unsigned repeated;  /* by the file in hand, until it changes there */
	unsigned repeating; /* the file that this counts for */
	uint64_t last;

	/* Of a shared track: what the first file called it, and the next orphan with the same key.
	 */
	uint64_t id;
	uint8_t track_kind;
	struct chain *twin;
};

static void free_chain(void *pointer)
{
	for (struct chain *chain = pointer, *twin; chain; chain = twin) {
		twin = chain->twin;
		g_array_unref(chain->spans);
		g_free(chain);
	}
}

static struct chain *chain_new(const struct joiner *joiner, const struct item *item)
{
	struct chain *chain = g_new(struct chain, 1);

	*chain = (struct chain){
		.owner = item->event.thread->id,
		.spans = g_array_new(false, false, sizeof(uint64_t)),
		.file = joiner->file,
		.id = item->id,
		.track_kind = item->track_kind,
	};
	return chain;
}

static uint64_t span_hash(const struct event *begin)
{
	return hash_text(hash_word(hash_word(0, begin->thread->process->id), begin->time),
			 event_name(begin));
}

static struct chain *thread_chain(struct joiner *joiner, const struct item *item)
{
	void **entry = table_entry(joiner->threads, item->event.thread->index);
	struct chain *chain = *entry;

	if (G_UNLIKELY(!chain || chain->owner != item->event.thread->id)) {
		free_chain(chain);
		*entry = chain = chain_new(joiner, item);
	}
	return chain;
}

static struct chain *adopt(struct joiner *joiner, uint64_t key)
{
	void *found = nullptr;
	struct chain *chain;

	g_hash_table_steal_extended(joiner->orphans, &key, &found, nullptr);
	chain = found;
	if (chain && chain->twin)
		g_hash_table_add(joiner->orphans, g_steal_pointer(&chain->twin));
	return chain;
}

/* Each file has its own ids for shared tracks, so they are known by their spans. May be nullptr. */
static struct chain *shared_chain(struct joiner *joiner, const struct item *item)
{
	uint64_t key = hash_word(hash_word(0, item->id), item->event.thread->process->id);
	struct chain *chain = g_hash_table_lookup(joiner->tracks, &key);

	if (chain || item->event.kind != EVENT_BEGIN)
		return chain;

	chain = adopt(joiner, span_hash(&item->event));
	if (!chain)
		chain = chain_new(joiner, item);
	chain->key = key;
	g_hash_table_add(joiner->tracks, chain);
	return chain;
}

/* Returns whether the item is a repeated begin. */
static bool cross_seam(struct joiner *joiner, struct chain *chain, const struct item *item)
{
	if (chain->repeating != joiner->file) {
		chain->repeating = joiner->file;
		chain->repeated = 0;
	}
	if (item->event.kind == EVENT_BEGIN && chain->repeated < chain->spans->len &&
	    g_array_index(chain->spans, uint64_t, chain->repeated) == span_hash(&item->event)) {
		chain->repeated++;
		return true;
	}

	/* The others ended in a file that is missing. */
	for (; chain->spans->len > chain->repeated; chain->spans->len--) {
		struct item end = *item;

		end.event = (struct event){
			.kind = EVENT_END,
			.flags = EVENT_TRUNCATED,
			.time = chain->last,
			.thread = item->event.thread,
		};
		stage_pass(joiner->next, &end);
	}
	chain->file = joiner->file;
	return false;
}

static void take(struct stage *stage, struct item *item)
{
	struct joiner *joiner = (struct joiner *)stage;
	const struct event *event = &item->event;
	struct chain *chain = nullptr;

	if (item->track_kind)
		chain = shared_chain(joiner, item);
	else if (event->kind <= EVENT_END)
		chain = thread_chain(joiner, item);
	if (chain) {
		item->id = chain->id;
		item->track_kind = chain->track_kind;
	}
	if (!chain || event->kind > EVENT_END) {
		stage_pass(joiner->next, item);
		return;
	}
	if (G_UNLIKELY(chain->file != joiner->file) && cross_seam(joiner, chain, item))
		return;

	chain->last = event->time;
	if (event->kind == EVENT_BEGIN) {
		uint64_t hash = span_hash(event);

		g_array_append_val(chain->spans, hash);
	} else if (chain->spans->len > 0) {
		chain->spans->len--;
	}
	if (chain->track_kind && chain->spans->len == 0)
		g_hash_table_remove(joiner->tracks, chain);
	stage_pass(joiner->next, item);
}

void joiner_next_file(struct joiner *joiner)
{
	struct chain *chain;
	GHashTableIter each;

	joiner->file++;
	g_hash_table_iter_init(&each, joiner->tracks);
	while (g_hash_table_iter_next(&each, (void **)&chain, nullptr)) {
		void *twin = nullptr;

		g_hash_table_iter_steal(&each);
		chain->key = g_array_index(chain->spans, uint64_t, 0);
		g_hash_table_steal_extended(joiner->orphans, chain, &twin, nullptr);
		chain->twin = twin;
		g_hash_table_add(joiner->orphans, chain);
	}
}

void joiner_init(struct joiner *joiner, struct stage *next)
{
	*joiner = (struct joiner){
		.stage = { take },
		.next = next,
		.threads = g_ptr_array_new_with_free_func(free_chain),
		.tracks = g_hash_table_new_full(hash_id, g_int64_equal, free_chain, nullptr),
		.orphans = g_hash_table_new_full(hash_id, g_int64_equal, free_chain, nullptr),
	};
}

void joiner_free(struct joiner *joiner)
{
	g_ptr_array_unref(joiner->threads);
	g_hash_table_unref(joiner->tracks);
	g_hash_table_unref(joiner->orphans);
}
