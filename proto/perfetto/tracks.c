#include "proto/perfetto/tracks.h"

#include "proto/event/text.h"
#include "proto/perfetto/lane_pool.h"

struct process_tracks {
	struct process *process;
	struct description description;
	GQueue threads;
	GHashTable *async_lanes; /* by name */
	uint64_t fiber_seed;
};

/*
 * A process or thread has one uuid for good, made from its id, because Perfetto takes a second one
 * for a new owner of the pid or tid. Counters and fibers have hashes, so that no table of them
 * grows. Lanes are numbered.
 */
enum uuid_kind {
	UUID_PROCESS,
	UUID_THREAD,
	UUID_CPU_TIME,
	UUID_SERIAL,
	UUID_KINDS
};

/* A track's `sink_word` is a struct lane, or a uuid shifted up past this bit. */
enum {
	WORD_IS_UUID = 1
};

static uint64_t make_uuid(const struct tracks *tracks, enum uuid_kind kind, uint64_t id)
{
	return tracks->uuid_base + id * UUID_KINDS + kind;
}

static uint64_t fresh_uuid(struct tracks *tracks)
{
	return make_uuid(tracks, UUID_SERIAL, ++tracks->last_serial);
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9;
	return hash ^ hash >> 29;
}

/* From 2^62 up to 2^63, which is clear of all other uuids. */
static uint64_t hashed_uuid(uint64_t seed, uint64_t number, struct text name)
{
	uint64_t hash = mix(mix(mix(0, seed), number), name.size), rest = 0;

	for (; name.size >= sizeof(hash); name.bytes += sizeof(hash), name.size -= sizeof(hash))
		hash = mix(hash, load64((const uint8_t *)name.bytes));
	while (name.size > 0)
		rest = rest << 8 | (uint8_t)name.bytes[--name.size];
	return mix(hash, rest) >> 2 | UINT64_C(1) << 62;
}

/* Whether the hashed uuid may lack a descriptor, which the caller then writes. */
static bool take_turn_to_describe(struct tracks *tracks, uint64_t uuid)
{
	uint64_t *slot = &tracks->described[uuid % G_N_ELEMENTS(tracks->described)];
	bool known = *slot == uuid;

	*slot = uuid;
	return !known;
}

void tracks_init(struct tracks *tracks, bool cpu_time)
{
	*tracks = (struct tracks){
		.threads = g_ptr_array_new(),
		.processes = g_ptr_array_new(),
		.cpu_time = cpu_time,
		/* So that files can be joined with cat. A uuid still takes only five bytes. */
		.uuid_base = (uint64_t)g_random_int() * UUID_KINDS,
	};
	sequence_pool_init(&tracks->sequences);
}

void tracks_destroy(struct tracks *tracks)
{
	g_autoptr(GString) unwanted = g_string_new(NULL);

	tracks_drop_all(tracks, unwanted);
	g_ptr_array_unref(tracks->threads);
	g_ptr_array_unref(tracks->processes);
	sequence_pool_destroy(&tracks->sequences);
}

static struct process_tracks *find_process(const struct tracks *tracks,
					   const struct process *process)
{
	return *table_entry(tracks->processes, process->index);
}

static struct process_tracks *add_process(struct tracks *tracks, GString *out,
					  struct process *process, uint64_t time)
{
	struct process_tracks *state = g_new(struct process_tracks, 1);

	*state = (struct process_tracks){
		.process = process_ref(process),
		.description = { { make_uuid(tracks, UUID_PROCESS, process->id), 0, time },
				 g_strdup(process->name) },
		.async_lanes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						     (GDestroyNotify)lane_pool_free),
		.fiber_seed = fresh_uuid(tracks),
	};
	packet_process(out, state->description.place, process);
	*table_entry(tracks->processes, process->index) = state;
	return state;
}

struct thread_tracks *tracks_add_thread(struct tracks *tracks, GString *out,
					const struct event *first)
{
	struct thread *thread = first->thread;
	struct process_tracks *process = find_process(tracks, thread->process);
	struct thread_tracks *state = g_new(struct thread_tracks, 1);
	struct placement place, cpu_time = { 0 };

	if (!process)
		process = add_process(tracks, out, thread->process, first->time);

	place = process->description.place;
	if (thread->tid) {
		place = (struct placement){ make_uuid(tracks, UUID_THREAD, thread->id), place.uuid,
					    first->time };
		packet_thread(out, place, thread);
	}
	if (thread->tid && tracks->cpu_time) {
		cpu_time = (struct placement){ make_uuid(tracks, UUID_CPU_TIME, thread->id),
					       place.uuid, first->time };
		packet_cpu_time_track(out, cpu_time);
	}

	*state = (struct thread_tracks){
		.thread = thread_ref(thread),
		.process = process,
		.link.data = state,
		.description = { place, g_strdup(thread->name) },
	};
	sequence_init(&state->sequence, &tracks->sequences, out, place.uuid, cpu_time.uuid);
	g_queue_push_tail_link(&process->threads, &state->link);
	*table_entry(tracks->threads, thread->index) = state;
	return state;
}

/* A new name carries the time of the first, when the tid was surely still this thread's. */
void tracks_drop_thread(struct tracks *tracks, GString *out, const struct thread *thread)
{
	struct thread_tracks *state = tracks_find_thread(tracks, thread);

	if (!state)
		return;

	if (thread->tid && !g_str_equal(thread->name, state->description.name))
		packet_thread(out, state->description.place, thread);

	tracks->threads->pdata[thread->index] = NULL;
	g_queue_unlink(&state->process->threads, &state->link);
	sequence_destroy(&state->sequence);
	lane_pool_free(state->beside);
	g_free(state->description.name);
	thread_unref(state->thread);
	g_free(state);
}

void tracks_drop_process(struct tracks *tracks, GString *out, const struct process *process)
{
	struct process_tracks *state = find_process(tracks, process);
	const struct thread_tracks *thread;

	if (!state)
		return;

	while ((thread = g_queue_peek_head(&state->threads)))
		tracks_drop_thread(tracks, out, thread->thread);
	if (!g_str_equal(process->name, state->description.name))
		packet_process(out, state->description.place, process);

	tracks->processes->pdata[process->index] = NULL;
	g_hash_table_unref(state->async_lanes);
	g_free(state->description.name);
	process_unref(state->process);
	g_free(state);
}

void tracks_drop_all(struct tracks *tracks, GString *out)
{
	for (unsigned i = 0; i < tracks->processes->len; i++) {
		const struct process_tracks *state = tracks->processes->pdata[i];

		if (state)
			tracks_drop_process(tracks, out, state->process);
	}
}

static uint64_t add_track(struct tracks *tracks, GString *out, const struct description *parent,
			  const char *name)
{
	struct placement place = { fresh_uuid(tracks), parent->place.uuid, parent->place.time };

	packet_track(out, place, name);
	return place.uuid;
}

static uint64_t start_async(struct tracks *tracks, GString *out, struct process_tracks *process,
			    const struct event *event)
{
	const char *name = event->track->name;
	struct lane_pool *pool = g_hash_table_lookup(process->async_lanes, name);
	struct lane *lane;

	if (!pool) {
		pool = lane_pool_new();
		g_hash_table_insert(process->async_lanes, g_strdup(name), pool);
	}

	lane = lane_pool_take(pool, event->time);
	if (!lane)
		return add_track(tracks, out, &process->description, name) << 1 | WORD_IS_UUID;
	if (!lane->uuid)
		lane->uuid = add_track(tracks, out, &process->description, name);
	return (uintptr_t)lane;
}

/* A fiber that went with no span open and comes back gets the track that it had. */
static uint64_t start_fiber(struct tracks *tracks, GString *out,
			    const struct process_tracks *process, const struct track *fiber)
{
	struct text name = { fiber->name, strlen(fiber->name) };
	const struct placement *parent = &process->description.place;
	struct placement place = { hashed_uuid(process->fiber_seed, fiber->id, name), parent->uuid,
				   parent->time };

	if (take_turn_to_describe(tracks, place.uuid))
		packet_track(out, place, fiber->name);
	return place.uuid << 1 | WORD_IS_UUID;
}

/* NULL if the track is not on a lane. */
static struct lane *lane_of(const struct track *track)
{
	return track->sink_word & WORD_IS_UUID ? NULL : (struct lane *)(uintptr_t)track->sink_word;
}

uint64_t tracks_uuid_of_track(struct tracks *tracks, GString *out, struct thread_tracks *thread,
			      const struct event *event)
{
	struct track *track = event->track;
	struct lane *lane;

	if (!track->sink_word)
		track->sink_word = track->kind == TRACK_ASYNC
					   ? start_async(tracks, out, thread->process, event)
					   : start_fiber(tracks, out, thread->process, track);

	lane = lane_of(track);
	if (!lane)
		return track->sink_word >> 1;
	lane->last_time = MAX(lane->last_time, event->time);
	return lane->uuid;
}

void tracks_drop_track(struct tracks *tracks, const struct process *process,
		       const struct track *track, bool open)
{
	struct process_tracks *state = find_process(tracks, process);
	struct lane *lane = lane_of(track);

	if (!state || !track->sink_word)
		return;

	/* An open span would adopt whatever came later on its track. */
	if (open && track->kind == TRACK_FIBER)
		state->fiber_seed = fresh_uuid(tracks);
	else if (!open && lane)
		lane_pool_release(lane);
}

uint64_t tracks_uuid_of_complete(struct tracks *tracks, GString *out, struct thread_tracks *thread,
				 const struct event *event)
{
	const struct description *parent = &thread->description;
	struct lane *lane;

	if (!thread->beside)
		thread->beside = lane_pool_new();

	lane = lane_pool_take(thread->beside, event->start);
	if (!lane)
		return add_track(tracks, out, parent, parent->name);
	if (!lane->uuid)
		lane->uuid = add_track(tracks, out, parent, parent->name);
	lane->last_time = event->time;
	lane_pool_release(lane);
	return lane->uuid;
}

uint64_t tracks_uuid_of_counter(struct tracks *tracks, GString *out, struct thread_tracks *thread,
				const struct event *event)
{
	const struct placement *parent = &thread->process->description.place;
	struct text name = event_name(event);
	struct placement place = { hashed_uuid(parent->uuid, 0, name), parent->uuid, parent->time };

	if (take_turn_to_describe(tracks, place.uuid)) {
		g_autofree char *valid = text_make_valid(name);

		packet_counter_track(out, place, valid);
	}
	return place.uuid;
}
