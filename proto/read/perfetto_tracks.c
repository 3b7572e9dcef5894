/* Descriptors of processes, threads and tracks, and where each track's events belong. */
#include "proto/event/text.h"
#include "proto/read/perfetto.h"

enum {
	TRACK_UUID = VARINT_FIELD(1),
	TRACK_NAME = SIZED_FIELD(2),
	TRACK_PROCESS = SIZED_FIELD(3),
	TRACK_THREAD = SIZED_FIELD(4),
	TRACK_PARENT = VARINT_FIELD(5),
	TRACK_COUNTER = SIZED_FIELD(8),
	TRACK_STATIC_NAME = SIZED_FIELD(10),
	TRACK_ATRACE_NAME = SIZED_FIELD(13),

	DESCRIPTOR_PID = VARINT_FIELD(1),
	PROCESS_CMDLINE = SIZED_FIELD(2),
	PROCESS_NAME = SIZED_FIELD(6),
	THREAD_TID = VARINT_FIELD(2),
	THREAD_NAME = SIZED_FIELD(5),
	THREAD_REFERENCE_US = VARINT_FIELD(6),
	THREAD_REFERENCE_CPU_US = VARINT_FIELD(7),

	COUNTER_TYPE = VARINT_FIELD(1),
	COUNTER_MULTIPLIER = VARINT_FIELD(4),
	COUNTER_IS_INCREMENTAL = VARINT_FIELD(5),
	COUNTER_TYPE_CPU_TIME = 1,

	TREE_PROCESS = SIZED_FIELD(1),
	TREE_CMDLINE = SIZED_FIELD(3),
	NOTE_ANCESTOR = VARINT_FIELD(4),

	ANCESTRY_MAX = 32,
};

static void free_track(struct perfetto_track *track)
{
	g_free(track->name);
	thread_unref(track->thread);
	g_free(track);
}

static void remove_track(struct perfetto_decoder *perfetto, struct perfetto_track *track)
{
	id_map_remove(&perfetto->tracks, &track->node);
	free_track(track);
}

/* With `actor` nullptr, whichever it belongs to. */
static bool free_if_of(struct id_node *node, void *actor)
{
	struct perfetto_track *track = (struct perfetto_track *)node;

	if (actor && track->actor != actor)
		return false;
	free_track(track);
	return true;
}

void perfetto_free_tracks(struct perfetto_decoder *perfetto)
{
	id_map_take_if(&perfetto->tracks, free_if_of, nullptr);
	id_map_free(&perfetto->tracks);
}

static struct perfetto_track *find_or_add(struct perfetto_decoder *perfetto, uint64_t uuid)
{
	struct perfetto_track *track = perfetto_find_track(perfetto, uuid);

	if (!track) {
		track = g_new(struct perfetto_track, 1);
		*track = (struct perfetto_track){ .node.id = uuid, .multiplier = 1 };
		id_map_add(&perfetto->tracks, &track->node);
	}
	return track;
}

static void remove_process(struct perfetto_decoder *perfetto, struct actor *actor)
{
	id_map_take_if(&perfetto->tracks, free_if_of, actor);
	cast_remove_actor(perfetto->decoder.setup.cast, actor, perfetto->decoder.setup.next);
	g_clear_pointer(&perfetto->beside.event.thread, thread_unref);
	perfetto->generation++;
}

static void remove_thread(struct perfetto_decoder *perfetto, struct perfetto_track *track)
{
	cast_remove_member(track->member, perfetto->decoder.setup.next);
	remove_track(perfetto, track);
	perfetto->generation++;
}

void perfetto_take_gone(struct perfetto_decoder *perfetto, uint64_t uuid)
{
	struct perfetto_track *track = perfetto_find_track(perfetto, uuid);

	if (!track || !perfetto->decoder.draft.own)
		return;

	if (!track->is_thread && !track->is_process) {
		perfetto->generation += track->is_default;
		remove_track(perfetto, track);
	} else if (!perfetto->decoder.setup.is_continued) {
		if (track->is_thread)
			remove_thread(perfetto, track);
		else
			remove_process(perfetto, track->actor);
	}
}

/* In tracedd's files, a second uuid for a pid or tid means that it has a new owner. */
static struct perfetto_track *predecessor(struct perfetto_decoder *perfetto, uint64_t old,
					  uint64_t uuid)
{
	return perfetto->decoder.draft.own && uuid && old != uuid
		       ? perfetto_find_track(perfetto, old)
		       : nullptr;
}

struct actor *perfetto_take_process(struct perfetto_decoder *perfetto, struct text message,
				    uint64_t uuid)
{
	struct cast *cast = perfetto->decoder.setup.cast;
	struct label_id pid = { .number = 0 };
	struct text name = { nullptr, 0 };
	const struct perfetto_track *old;
	struct wire_field field;
	struct actor *actor;

	PERFETTO_FOREACH(&field, message) {
		if (field.tag == DESCRIPTOR_PID)
			pid.number = (int32_t)field.value;
		else if (field.tag == PROCESS_NAME || (field.tag == PROCESS_CMDLINE && !name.bytes))
			name = field.text;
	}

	actor = cast_actor_by_uuid(cast, pid, uuid);
	old = predecessor(perfetto, actor->uuid, uuid);
	if (old && old->is_process && old->actor == actor) {
		remove_process(perfetto, actor);
		actor = cast_actor(cast, pid);
	}
	actor->uuid = uuid;
	cast_rename_process(actor, name);
	return actor;
}

struct member *perfetto_take_thread(struct perfetto_decoder *perfetto, struct text message,
				    uint64_t uuid, struct packet_sequence *sequence)
{
	struct cast *cast = perfetto->decoder.setup.cast;
	struct label_id pid = { .number = 0 }, tid = { .number = 0 };
	struct text name = { nullptr, 0 };
	struct perfetto_track *old;
	struct wire_field field;
	struct member *member;

	PERFETTO_FOREACH(&field, message) {
		if (field.tag == DESCRIPTOR_PID)
			pid.number = (int32_t)field.value;
		else if (field.tag == THREAD_TID)
			tid.number = (int64_t)field.value;
		else if (field.tag == THREAD_NAME)
			name = field.text;
		else if (field.tag == THREAD_REFERENCE_US && sequence)
			sequence->legacy_time = field.value * 1000;
		else if (field.tag == THREAD_REFERENCE_CPU_US && sequence)
			sequence->legacy_cpu_time = field.value * 1000;
	}

	member = cast_member(cast, cast_actor(cast, pid), tid);
	old = predecessor(perfetto, member->uuid, uuid);
	if (old && old->member == member) {
		remove_thread(perfetto, old);
		member = cast_member(cast, cast_actor(cast, pid), tid);
	}
	if (sequence) {
		sequence->has_thread = true;
		sequence->pid = (int32_t)pid.number;
		sequence->tid = (int32_t)tid.number;
	} else {
		member->uuid = uuid;
	}
	cast_rename_thread(member, name);
	return member;
}

void perfetto_take_process_tree(struct perfetto_decoder *perfetto, struct text message)
{
	struct wire_field entry, field;

	PERFETTO_FOREACH(&entry, message) {
		struct label_id pid = { .number = 0 };
		struct text name = { nullptr, 0 };
		struct actor *actor;

		if (entry.tag != TREE_PROCESS)
			continue;
		for (struct text rest = entry.text;
		     take_field(&rest, &field, &perfetto->malformed);)
			if (field.tag == DESCRIPTOR_PID)
				pid.number = (int32_t)field.value;
			else if (field.tag == TREE_CMDLINE && !name.bytes)
				name = field.text;

		actor = cast_actor(perfetto->decoder.setup.cast, pid);
		if (!*actor->process->name)
			cast_rename_process(actor, name);
	}
}

static void take_counter(struct perfetto_decoder *perfetto, struct perfetto_track *track,
			 struct text message)
{
	struct wire_field field;

	track->is_counter = true;
	PERFETTO_FOREACH(&field, message) {
		if (field.tag == COUNTER_TYPE)
			track->is_cpu_time = field.value == COUNTER_TYPE_CPU_TIME;
		else if (field.tag == COUNTER_MULTIPLIER && field.value)
			track->multiplier = field.value;
		else if (field.tag == COUNTER_IS_INCREMENTAL)
			track->is_incremental = field.value;
	}
}

static void take_ancestors(struct perfetto_decoder *perfetto, struct actor *actor, struct text note)
{
	struct wire_field field;

	PERFETTO_FOREACH(&field, note)
		if (field.tag == NOTE_ANCESTOR)
			cast_add_ancestor(actor, (int32_t)field.value);
}

static void place_below(struct perfetto_decoder *perfetto, struct perfetto_track *track)
{
	const struct perfetto_track *parent = track;

	for (unsigned i = 0; parent && !parent->actor && i < ANCESTRY_MAX; i++)
		parent = parent->parent ? perfetto_find_track(perfetto, parent->parent) : nullptr;

	if (parent && parent->actor) {
		track->actor = parent->actor;
		track->thread = parent->thread ? thread_ref(parent->thread) : nullptr;
		track->is_beside = perfetto->decoder.draft.own && parent->is_thread;
	} else {
		/* The event model has no tracks outside processes. */
		track->actor = cast_actor(perfetto->decoder.setup.cast,
					  (struct label_id){ .text = text_of("global tracks") });
	}
}

void perfetto_take_track(struct perfetto_decoder *perfetto, struct text message, struct text note)
{
	struct text process = { nullptr, 0 }, thread = process, counter = process, name = process;
	struct member *member = nullptr;
	struct actor *actor = nullptr;
	struct perfetto_track *track;
	uint64_t uuid = 0, parent = 0;
	struct wire_field field;

	PERFETTO_FOREACH(&field, message) {
		if (field.tag == TRACK_UUID)
			uuid = field.value;
		else if (field.tag == TRACK_PARENT)
			parent = field.value;
		else if (field.tag == TRACK_PROCESS)
			process = field.text;
		else if (field.tag == TRACK_THREAD)
			thread = field.text;
		else if (field.tag == TRACK_COUNTER)
			counter = field.text;
		else if (field.tag == TRACK_NAME || field.tag == TRACK_STATIC_NAME ||
			 field.tag == TRACK_ATRACE_NAME)
			name = field.text;
	}

	if (thread.bytes) {
		member = perfetto_take_thread(perfetto, thread, uuid, nullptr);
		actor = member->actor;
		if (!*member->thread->name)
			cast_rename_thread(member, name);
	} else if (process.bytes) {
		actor = perfetto_take_process(perfetto, process, uuid);
		take_ancestors(perfetto, actor, note);
	}

	track = find_or_add(perfetto, uuid);
	if (name.size > 0) {
		g_free(track->name);
		track->name = text_make_valid(name);
	}
	if (counter.bytes)
		take_counter(perfetto, track, counter);
	if (track->actor)
		return;

	track->parent = parent;
	track->actor = actor;
	track->member = member;
	track->thread = member ? thread_ref(member->thread) : nullptr;
	track->is_thread = member;
	track->is_process = actor && !member;
	/* At once, so that it goes with its process even if it is never used. */
	if (!actor && perfetto->decoder.draft.own)
		place_below(perfetto, track);
}

struct perfetto_track *perfetto_track(struct perfetto_decoder *perfetto, uint64_t uuid)
{
	struct perfetto_track *track = find_or_add(perfetto, uuid);

	if (G_UNLIKELY(!track->actor))
		place_below(perfetto, track);
	return track;
}
