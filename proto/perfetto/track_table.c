#include "proto/perfetto/track_table.h"

#include "proto/event/text.h"
#include "proto/perfetto/lane_pool.h"
#include "shm/hash.h"

struct process_state {
	struct process *process;
	struct description description;
	GQueue threads;
	GHashTable *async_lanes; /* by name */
	struct {
		void *name, *pool;
	} recent_lanes[16]; /* entries of that, by the address that the name had */
	uint64_t fiber_seed;
	struct thread_state *stand_in; /* among `threads`; made when needed */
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

static uint64_t make_uuid(const struct track_table *tracks, enum uuid_kind kind, uint64_t id)
{
	return tracks->uuid_base + id * UUID_KINDS + kind;
}

static uint64_t fresh_uuid(struct track_table *tracks)
{
	return make_uuid(tracks, UUID_SERIAL, ++tracks->last_serial);
}

/* From 2^62 up to 2^63, which is clear of all other uuids. */
static uint64_t hashed_uuid(uint64_t seed, uint64_t number, struct text name)
{
	uint64_t hash = hash_bytes(hash_word(hash_word(0, seed), number), name.bytes, name.size);

	return hash >> 2 | PERFETTO_HASHED_UUID;
}

/* Whether the hashed uuid may lack a descriptor, which the caller then writes. */
static bool take_turn_to_describe(struct track_table *tracks, uint64_t uuid)
{
	uint64_t *slot = &tracks->described[uuid % G_N_ELEMENTS(tracks->described)];
	bool known = *slot == uuid;

	*slot = uuid;
	return !known;
}

void track_table_init(struct track_table *tracks, bool cpu_time)
{
	*tracks = (struct track_table){
		.threads = g_ptr_array_new(),
		.processes = g_ptr_array_new(),
		.cpu_time = cpu_time,
		/* So that files can be joined with cat. A uuid still takes only five bytes. */
		.uuid_base = (uint64_t)g_random_int() * UUID_KINDS,
	};
	sequence_pool_init(&tracks->sequences);
}

void track_table_destroy(struct track_table *tracks)
{
	g_autoptr(GString) unwanted = g_string_new(nullptr);

	track_table_drop_all(tracks, unwanted);
	g_ptr_array_unref(tracks->threads);
	g_ptr_array_unref(tracks->processes);
	sequence_pool_destroy(&tracks->sequences);
}

static struct process_state *find_process(const struct track_table *tracks,
					  const struct process *process)
{
	return *table_entry(tracks->processes, process->index);
}

static struct process_state *add_process(struct track_table *tracks, GString *out,
					 struct process *process, uint64_t time)
{
	struct process_state *state = g_new(struct process_state, 1);

	*state = (struct process_state){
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

static struct thread_state *add_thread(struct track_table *tracks, GString *out,
				       struct process_state *process, struct thread *thread,
				       uint64_t time)
{
	struct thread_state *state = g_new(struct thread_state, 1);
	struct placement place, cpu_time = {};

	place = process->description.place;
	if (thread->tid) {
		place = (struct placement){ make_uuid(tracks, UUID_THREAD, thread->id), place.uuid,
					    time };
		packet_thread(out, place, thread);
	}
	if (thread->tid && tracks->cpu_time) {
		cpu_time = (struct placement){ make_uuid(tracks, UUID_CPU_TIME, thread->id),
					       place.uuid, time };
		packet_cpu_time_track(out, cpu_time);
	}

	*state = (struct thread_state){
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

struct thread_state *track_table_add_thread(struct track_table *tracks, GString *out,
					    const struct event *event)
{
	struct process_state *process = find_process(tracks, event->thread->process);

	if (!process)
		process = add_process(tracks, out, event->thread->process, event->time);
	if (!event->track)
		return add_thread(tracks, out, process, event->thread, event->time);

	/* The thread may be gone already, and then nothing would end a sequence made for it. */
	if (!process->stand_in) {
		struct thread *whole = thread_new(process->process, 0, "");

		process->stand_in = add_thread(tracks, out, process, whole, event->time);
		thread_unref(whole);
	}
	return process->stand_in;
}

/* A new name carries the time of the first, when the tid was surely still this thread's. */
void track_table_drop_thread(struct track_table *tracks, GString *out, const struct thread *thread)
{
	struct thread_state *state = track_table_find_thread(tracks, thread);

	if (!state)
		return;

	if (thread->tid && !g_str_equal(thread->name, state->description.name))
		packet_thread(out, state->description.place, thread);
	if (thread->tid)
		packet_gone(out, state->description.place.uuid);

	tracks->threads->pdata[thread->index] = nullptr;
	g_queue_unlink(&state->process->threads, &state->link);
	sequence_destroy(&state->sequence);
	lane_pool_free(state->beside);
	g_free(state->description.name);
	thread_unref(state->thread);
	g_free(state);
}

void track_table_drop_process(struct track_table *tracks, GString *out,
			      const struct process *process)
{
	struct process_state *state = find_process(tracks, process);
	const struct thread_state *thread;

	if (!state)
		return;

	while ((thread = g_queue_peek_head(&state->threads)))
		track_table_drop_thread(tracks, out, thread->thread);
	if (!g_str_equal(process->name, state->description.name))
		packet_process(out, state->description.place, process);
	packet_gone(out, state->description.place.uuid);
	/* A reader now forgets its tracks, and after an exec the same uuids come back. */
	memset(tracks->described, 0, sizeof(tracks->described));

	tracks->processes->pdata[process->index] = nullptr;
	g_hash_table_unref(state->async_lanes);
	g_free(state->description.name);
	process_unref(state->process);
	g_free(state);
}

void track_table_drop_all(struct track_table *tracks, GString *out)
{
	for (unsigned i = 0; i < tracks->processes->len; i++) {
		const struct process_state *state = tracks->processes->pdata[i];

		if (state)
			track_table_drop_process(tracks, out, state->process);
	}
}

static uint64_t add_track(struct track_table *tracks, GString *out,
			  const struct description *parent, const char *name)
{
	struct placement place = { fresh_uuid(tracks), parent->place.uuid, parent->place.time };

	packet_track(out, place, name);
	return place.uuid;
}

static struct lane_pool *pool_named(struct process_state *process, const char *name)
{
	size_t slot = hash_word(0, (uintptr_t)name) % G_N_ELEMENTS(process->recent_lanes);
	void **key = &process->recent_lanes[slot].name, **pool = &process->recent_lanes[slot].pool;

	if ((!*key || strcmp(*key, name) != 0) &&
	    !g_hash_table_lookup_extended(process->async_lanes, name, key, pool)) {
		*key = g_strdup(name);
		*pool = lane_pool_new();
		g_hash_table_insert(process->async_lanes, *key, *pool);
	}
	return *pool;
}

static uint64_t start_async(struct track_table *tracks, GString *out, struct process_state *process,
			    const struct event *event)
{
	const char *name = event->track->name;
	struct lane *lane;

	lane = lane_pool_take(pool_named(process, name), event->time);
	if (!lane)
		return add_track(tracks, out, &process->description, name) << 1 | WORD_IS_UUID;
	if (!lane->uuid)
		lane->uuid = add_track(tracks, out, &process->description, name);
	return (uintptr_t)lane;
}

/* A fiber that went with no span open and comes back gets the track that it had. */
static uint64_t start_fiber(struct track_table *tracks, GString *out,
			    const struct process_state *process, const struct track *fiber)
{
	struct text name = text_of(fiber->name);
	const struct placement *parent = &process->description.place;
	struct placement place = { hashed_uuid(process->fiber_seed, fiber->id, name), parent->uuid,
				   parent->time };

	if (take_turn_to_describe(tracks, place.uuid))
		packet_track(out, place, fiber->name);
	return place.uuid << 1 | WORD_IS_UUID;
}

/* nullptr if the track is not on a lane. */
static struct lane *lane_of(const struct track *track)
{
	return track->sink_word & WORD_IS_UUID ? nullptr
					       : (struct lane *)(uintptr_t)track->sink_word;
}

uint64_t track_table_shared_uuid(struct track_table *tracks, GString *out,
				 struct thread_state *thread, const struct event *event)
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

/* So that a reader need not remember every track. A fiber that comes back is described again. */
static void retire_uuid(struct track_table *tracks, GString *out, uint64_t uuid)
{
	uint64_t *slot = &tracks->described[uuid % G_N_ELEMENTS(tracks->described)];

	if (*slot == uuid)
		*slot = 0;
	packet_gone(out, uuid);
}

void track_table_drop_track(struct track_table *tracks, GString *out, const struct process *process,
			    const struct track *track, bool open)
{
	struct process_state *state = find_process(tracks, process);
	struct lane *lane = lane_of(track);

	if (!state || !track->sink_word)
		return;

	if (open || !lane)
		retire_uuid(tracks, out, lane ? lane->uuid : track->sink_word >> 1);
	/* An open span would adopt whatever came later on its track. */
	if (open && track->kind == TRACK_FIBER)
		state->fiber_seed = fresh_uuid(tracks);
	else if (!open && lane)
		lane_pool_hand_on(lane);
}

static uint64_t add_track_beside(struct track_table *tracks, GString *out,
				 const struct thread_state *state)
{
	g_autofree char *name =
		g_strdup_printf("%s %d (measured)", state->thread->name, state->thread->tid);

	return add_track(tracks, out, &state->description, name);
}

uint64_t track_table_complete_uuid(struct track_table *tracks, GString *out,
				   struct thread_state *thread, const struct event *event)
{
	struct lane *lane;

	if (!thread->beside)
		thread->beside = lane_pool_new();

	lane = lane_pool_take(thread->beside, event->start);
	if (!lane)
		return add_track_beside(tracks, out, thread);
	if (!lane->uuid)
		lane->uuid = add_track_beside(tracks, out, thread);
	lane->last_time = event->time;
	lane_pool_release(lane);
	return lane->uuid;
}

uint64_t track_table_counter_uuid(struct track_table *tracks, GString *out,
				  struct thread_state *thread, const struct event *event)
{
	const struct placement *parent = &thread->process->description.place;
	struct text name = event_name(event);
	struct placement place = { hashed_uuid(parent->uuid, 0, name), parent->uuid, parent->time };

	if (take_turn_to_describe(tracks, place.uuid)) {
		g_autofree char *valid = text_is_valid(name) ? nullptr : text_make_valid(name);

		packet_counter_track(out, place, valid ? text_of(valid) : name);
	}
	return place.uuid;
}
