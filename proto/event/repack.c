#include "proto/event/repack.h"

/* One for each thread, since their events come interleaved. It lasts until the next flush. */
struct thread_packer {
	struct packer packer;
	struct store *store;
	struct thread *thread;
	uint64_t last;
};

struct repack {
	struct sink sink;
	struct store *store;
	GPtrArray *by_thread, *active;
	GByteArray *extras;
	uint64_t latest;
};

static void deliver(void *context, struct chunk *chunk, bool has_memory)
{
	struct thread_packer *owner = context;

	if (!has_memory)
		g_error("out of memory");
	store_add(owner->store, owner->thread, chunk);
}

static struct thread_packer *packer_of(struct repack *repack, struct thread *thread)
{
	void **entry = table_entry(repack->by_thread, thread->index);
	struct thread_packer *made;
	const struct lane *lane;

	if (G_LIKELY(*entry))
		return *entry;

	lane = store_lane(repack->store, thread);
	made = g_new(struct thread_packer, 1);
	*made = (struct thread_packer){ .store = repack->store,
					.thread = thread_ref(thread),
					.last = lane ? lane->last : 0 };
	packer_init(&made->packer, deliver);
	made->packer.context = made;
	g_ptr_array_add(repack->active, made);
	return *entry = made;
}

void repack_flush(struct repack *repack)
{
	for (unsigned i = 0; i < repack->active->len; i++) {
		struct thread_packer *owner = repack->active->pdata[i];

		packer_flush(&owner->packer);
		packer_free(&owner->packer);
		*table_entry(repack->by_thread, owner->thread->index) = nullptr;
		thread_unref(owner->thread);
		g_free(owner);
	}
	g_ptr_array_set_size(repack->active, 0);
}

static uint32_t kind_of(const struct event *event)
{
	static const uint8_t kinds[][2] = {
		[EVENT_BEGIN] = { RECORD_BEGIN, RECORD_ASYNC_BEGIN },
		[EVENT_END] = { RECORD_END, RECORD_ASYNC_END },
		[EVENT_INSTANT] = { RECORD_INSTANT, RECORD_ASYNC_INSTANT },
		[EVENT_COUNTER] = { RECORD_COUNTER, RECORD_COUNTER },
		[EVENT_COMPLETE] = { RECORD_COMPLETE, RECORD_COMPLETE },
	};

	return kinds[event->kind][event->track && event->track->kind == TRACK_ASYNC];
}

static void set_label(struct packer *packer, const struct event *event)
{
	struct label label = { event->context, event->group, 0, "" };

	if (event->track && event->track->kind == TRACK_FIBER) {
		label.fiber = event->track->id;
		g_strlcpy(label.fiber_name, event->track->name, sizeof(label.fiber_name));
	}
	if (label.context || label.group || label.fiber || packer->label.context ||
	    packer->label.group || packer->label.fiber)
		packer_set_label(packer, &label);
}

/* An end that nobody emitted must say so itself, and on an async track say which. */
static void add_truncation(struct repack *repack, const struct event *event, struct record *record)
{
	uint8_t bytes[2 * EXTRA_WORD_SIZE + sizeof("truncated")], *at = bytes, *argument;

	if (record_kind(record) == RECORD_ASYNC_END)
		at = store64(store32(at, EXTRA_ID), event->track->id);
	argument = at;
	at = extra_put_count(at, "truncated", true);
	store32(argument, EXTRA_BOOL);

	g_byte_array_set_size(repack->extras, 0);
	g_byte_array_append(repack->extras, bytes, (unsigned)(at - bytes));
	g_byte_array_append(repack->extras, event->extras, event->extras_size);
	record->payload = repack->extras->data;
	record->size = repack->extras->len;
}

/* An end that has gathered more than fits in a record gives the start of it back as annotations. */
static void put_excess(struct packer *packer, const struct event *event, struct record *record)
{
	while (record->size > EVENT_PAYLOAD_MAX) {
		struct record note = { record->time,
				       RECORD_ANNOTATE | event->site->id << TAG_SITE_SHIFT, 0,
				       record->payload };
		struct extra extra;

		note.size = (uint32_t)(extra_read(event->thread->process, note.payload, &extra) -
				       note.payload);
		packer_put(packer, &note, event->site->category);
		record->payload += note.size;
		record->size -= note.size;
	}
}

static void put_own(struct packer *packer, const struct event *event, struct record *record)
{
	struct extra extra;

	if (event->site == &site_events_lost) {
		packer_put_gap(packer, &(struct gap){ record->time, record->time,
						      event_notice_value(event), .flags = 0 });
		return;
	}
	if (event->site == &site_waiting) {
		record->tag = event->kind == EVENT_BEGIN ? RECORD_WAIT_BEGIN : RECORD_WAIT_END;
		packer_put(packer, record, nullptr);
		return;
	}

	record->tag = RECORD_NOTICE | own_site_number(event->site) << TAG_SITE_SHIFT;
	for (const uint8_t *at = event->extras, *end = at + event->extras_size; at < end;) {
		record->payload = at;
		do
			at = extra_read(event->thread->process, at, &extra);
		while (at < end && at - record->payload <=
					   EVENT_PAYLOAD_MAX - EVENT_TEXT_MAX - 2 * EVENT_KEY_MAX);
		record->size = (uint32_t)(at - record->payload);
		packer_put(packer, record, nullptr);
	}
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct repack *repack = (struct repack *)sink;
	struct thread_packer *owner = packer_of(repack, event->thread);
	struct record record = {
		.time = MAX(owner->last, event->emitted ? event->emitted : event->time),
		.tag = kind_of(event) | event->site->id << TAG_SITE_SHIFT |
		       (event->flags & EVENT_CUT ? TAG_CUT : 0) |
		       (event->name.bytes && event->extras_size > 0 ? TAG_NAMED : 0) |
		       (event->emitted ? TAG_TIMED : 0),
		.size = event->extras_size,
		.payload = event->extras,
	};

	owner->last = record.time;
	repack->latest = MAX(repack->latest, record.time);
	set_label(&owner->packer, event);
	if (G_UNLIKELY(event->site->id == 0)) {
		put_own(&owner->packer, event, &record);
		return;
	}

	if (G_UNLIKELY(event->flags & EVENT_TRUNCATED))
		add_truncation(repack, event, &record);
	put_excess(&owner->packer, event, &record);
	packer_put(&owner->packer, &record, event->site->category);
}

static void put_exit(struct repack *repack, struct thread *thread)
{
	struct thread_packer *owner = packer_of(repack, thread);

	repack->latest++;
	packer_flush(&owner->packer);
	packer_set_label(&owner->packer, &(struct label){});
	packer_put(&owner->packer,
		   &(struct record){ .time = MAX(owner->last, repack->latest), .tag = RECORD_EXIT },
		   nullptr);
	packer_flush(&owner->packer);
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	struct repack *repack = (struct repack *)sink;

	/* The process's own comes last of all. */
	if (thread->tid != 0 &&
	    (*table_entry(repack->by_thread, thread->index) || store_lane(repack->store, thread)))
		put_exit(repack, thread);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	struct repack *repack = (struct repack *)sink;
	struct thread *whole = nullptr;
	const struct shelf *shelf;
	const struct lane *lane;

	repack_flush(repack);
	shelf = store_shelf(repack->store, process);
	if (!shelf)
		return;

	/* A shared track may have been ended in the name of a thread that had gone. */
	LIST_FOREACH(lane, &shelf->lanes) {
		if (lane->thread->tid == 0)
			whole = thread_ref(lane->thread);
		else if (!lane->exited)
			put_exit(repack, lane->thread);
	}
	whole = whole ? whole : thread_new(process, 0, "");
	put_exit(repack, whole);
	thread_unref(whole);
}

struct repack *repack_new(struct store *store)
{
	struct repack *repack = g_new(struct repack, 1);

	*repack = (struct repack){
		.sink = { .event = on_event,
			  .thread_gone = on_thread_gone,
			  .process_gone = on_process_gone },
		.store = store,
		.by_thread = g_ptr_array_new(),
		.active = g_ptr_array_new(),
		.extras = g_byte_array_new(),
	};
	return repack;
}

void repack_free(struct repack *repack)
{
	if (!repack)
		return;

	repack_flush(repack);
	g_ptr_array_unref(repack->by_thread);
	g_ptr_array_unref(repack->active);
	g_byte_array_unref(repack->extras);
	g_free(repack);
}

void repack_note_time(struct repack *repack, uint64_t time)
{
	repack->latest = MAX(repack->latest, time);
}

struct sink *repack_sink(struct repack *repack)
{
	return &repack->sink;
}
