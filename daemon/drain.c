#include "daemon/drain.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/backlog.h"
#include "daemon/intake.h"
#include "proto/event/list.h"

enum {
	STRIKES_MAX = 32,
	STREAM_BYTES = 512, /* with its thread */
};

/* One drain of one producer. */
struct pass {
	struct producer *producer;
	struct decode_context context;
	struct stream *stream; /* that the packer works for */
	struct drained result;
};

static void deliver(void *context, struct chunk *chunk, bool has_memory)
{
	const struct pass *pass = context;
	struct subscription *subscription;

	LIST_FOREACH(subscription, &pass->producer->subscriptions)
		intake_take(subscription, pass->stream->decoder.thread, chunk, has_memory);
}

void drain_setup(struct daemon *daemon)
{
	packer_init(&daemon->drained, deliver);
	daemon->found_blocks = g_array_new(false, false, sizeof(struct found_block));
}

static void pass_start(struct pass *pass, struct producer *producer)
{
	struct daemon *daemon = producer->daemon;

	*pass = (struct pass){
		.producer = producer,
		.context = { &producer->catalog, &daemon->timebase, &daemon->drained,
			     producer->dead, UINT64_MAX },
	};
	daemon->drained.context = pass;
}

static uint64_t pass_end(const struct pass *pass)
{
	return MIN(pass->context.until, pass->context.timebase->cut.ns);
}

/* nullptr only finishes with the previous one. */
static void turn_to(struct pass *pass, struct stream *stream)
{
	if (pass->stream == stream)
		return;

	packer_flush(pass->context.packer);
	pass->stream = stream;
	if (stream)
		packer_set_label(pass->context.packer, &stream->decoder.label);
}

/* Two copies of the library in one process see the same threads, which are one track each. */
static void share_identity(const struct producer *producer, struct thread *thread)
{
	const struct producer *sibling;

	LIST_FOREACH(sibling, &producer->daemon->producers) {
		if (sibling == producer || sibling->process->id != producer->process->id)
			continue;
		for (unsigned i = 0; i < sibling->streams->len; i++) {
			const struct stream *stream = sibling->streams->pdata[i];

			if (stream && stream->decoder.thread->tid == thread->tid)
				thread->id = stream->decoder.thread->id;
		}
	}
}

static struct stream *stream_of(struct producer *producer, uint32_t index)
{
	const struct slot *slot = &producer->reader.region.slots[index];
	struct stream **entry = (struct stream **)table_entry(producer->streams, index);
	int32_t tid;

	if (*entry)
		return *entry;

	/* Tid 0 is taken, and a process in a pid namespace knows itself by another number. */
	tid = slot->tid;
	if (tid <= 0 || tid == producer->own_pid)
		tid = producer->process->pid;
	else if (producer->own_pid != producer->process->pid)
		tid = outer_tid(&producer->tids, producer->process->pid, tid,
				producer->daemon->timebase.cut.ns);

	*entry = g_new0(struct stream, 1);
	decoder_init(&(*entry)->decoder, thread_new(producer->process, tid, ""));
	if (producer->has_siblings)
		share_identity(producer, (*entry)->decoder.thread);
	(*entry)->sequence = atomic_load_explicit(&slot->read_sequence, memory_order_relaxed);
	(*entry)->decoder.may_lack_parts = (*entry)->sequence != 0;
	producer_check_thread_name(producer, *entry, slot, 0);
	return *entry;
}

static struct stream *existing_stream(struct producer *producer, uint32_t index)
{
	return *table_entry(producer->streams, index);
}

static int drain_block(struct pass *pass, const struct found_block *found)
{
	struct reader *reader = &pass->producer->reader;
	const struct block *block = &reader->region.blocks[found->index];
	struct stream *stream = stream_of(pass->producer, found->slot);
	uint32_t state, used;

	/* If the one before it was taken too late to be found, both are from after the cut. */
	if (stream->stopped || (int32_t)(found->sequence - stream->sequence) > 0) {
		stream->stopped = true;
		return 0;
	}

	state = reader_block_state(block);
	used = state & ~(uint32_t)BLOCK_FINISHED;
	if (used < BLOCK_HEAD || used > BLOCK_SIZE)
		return -EBADMSG;

	if (found->sequence == stream->sequence && used - BLOCK_HEAD > stream->offset) {
		uint8_t copy[sizeof(block->records)];
		size_t size = used - BLOCK_HEAD - stream->offset;
		ssize_t taken;

		memcpy(copy, block->records + stream->offset, size);
		turn_to(pass, stream);
		taken = decode_records(&stream->decoder, &pass->context, copy, size);
		if (taken < 0)
			return (int)taken;

		stream->offset += (uint32_t)taken;
		stream->stopped = (size_t)taken < size;
	}

	/* A writer that was cut short may have closed its slot without finishing its block. */
	if (!stream->stopped && ((state & BLOCK_FINISHED) || stream->exited)) {
		if (found->sequence == stream->sequence) {
			stream->sequence++;
			stream->offset = 0;
			atomic_store_explicit(&reader->region.slots[found->slot].read_sequence,
					      stream->sequence, memory_order_relaxed);
		}
		reader_free_block(reader, found->index);
		/* In a long drain the program should not have to wait for the end. */
		if (++pass->result.blocks % 64 == 0)
			reader_announce_room(reader, pass->producer->settings & SETTING_LOSSLESS);
	}
	return 0;
}

static int by_thread_and_sequence(const void *a, const void *b, void *producer)
{
	const struct found_block *left = a, *right = b;
	uint32_t next;

	if (left->slot != right->slot)
		return left->slot < right->slot ? -1 : 1;
	/* Counted from the next to be read, as sequences wrap around. */
	next = existing_stream(producer, left->slot)->sequence;
	return ((int32_t)(left->sequence - next) > (int32_t)(right->sequence - next)) -
	       ((int32_t)(left->sequence - next) < (int32_t)(right->sequence - next));
}

static int drain_blocks(struct pass *pass, enum drain_extent extent)
{
	struct producer *producer = pass->producer;
	GArray *room = producer->daemon->found_blocks;
	struct found_block *found;
	size_t n, due;
	int r = 0;

	g_array_set_size(room, producer->reader.region.shape.blocks);
	found = &g_array_index(room, struct found_block, 0);
	if (!reader_find_blocks(&producer->reader, found, &n) && ++producer->strikes > STRIKES_MAX)
		return -EBADMSG;
	if (n > 0)
		producer->blocks_peak = MAX(producer->blocks_peak, found[n - 1].index + 1);

	for (size_t i = 0; i < n; i++) {
		if (found[i].slot >= producer->reader.region.shape.slots)
			return -EBADMSG;
		(void)stream_of(producer, found[i].slot);
	}

	due = n;
	if (extent == DRAIN_SLICE)
		pass->context.until = backlog_slice(producer, found, n, &due);
	qsort_r(found, due, sizeof(*found), by_thread_and_sequence, producer);
	for (size_t i = 0; i < due && r == 0; i++)
		r = drain_block(pass, &found[i]);
	for (size_t i = due; i < n; i++)
		existing_stream(producer, found[i].slot)->stopped = true;

	if (pass->result.blocks > 0)
		reader_announce_room(&producer->reader, producer->settings & SETTING_LOSSLESS);
	return r;
}

/* For losses whose time and category nobody knows, and for truncating. */
static void put_gap(struct pass *pass, struct stream *stream, uint64_t count, uint8_t flags)
{
	struct decoder *decoder = &stream->decoder;

	if (count > 0)
		decoder->last = MAX(decoder->last, pass_end(pass));
	turn_to(pass, stream);
	packer_put_gap(pass->context.packer,
		       &(struct gap){ decoder->last, decoder->last, count, .flags = flags });
}

static void put_exit(struct pass *pass, struct stream *stream)
{
	/* In a chunk of its own, which no session drops. */
	turn_to(pass, nullptr);
	turn_to(pass, stream);
	packer_put(pass->context.packer,
		   &(struct record){ .time = stream->decoder.last, .tag = RECORD_EXIT }, nullptr);
	turn_to(pass, nullptr);
}

static void end_stream(struct pass *pass, uint32_t index, bool cut_short)
{
	struct producer *producer = pass->producer;
	struct stream *stream = existing_stream(producer, index);
	struct decoder *whole = &producer->whole.decoder;

	if (!stream)
		return;

	/* After an exec, now would be later than what the new image has done on the same thread. */
	if (cut_short)
		put_gap(pass, stream, 0, GAP_ANY_OWN);
	else
		stream->decoder.last = MAX(stream->decoder.last, pass_end(pass));
	put_exit(pass, stream);

	whole->last = MAX(whole->last, stream->decoder.last);
	decoder_free(&stream->decoder, &producer->catalog);
	g_free(stream);
	producer->streams->pdata[index] = nullptr;
}

static int drain_losses(struct pass *pass, uint32_t index)
{
	struct producer *producer = pass->producer;
	struct slot *slot = &producer->reader.region.slots[index];
	uint32_t gap_state = atomic_load_explicit(&slot->gap_state, memory_order_relaxed);
	struct stream *stream;
	struct gap gap;

	if (gap_state == GAP_EMPTY &&
	    atomic_load_explicit(&slot->interrupted, memory_order_relaxed) == 0)
		return 0;

	stream = stream_of(producer, index);
	if (!stream->stopped &&
	    reader_take_gap(slot, stream->sequence, producer->dead || stream->exited, &gap)) {
		turn_to(pass, stream);
		if (decode_gap(&stream->decoder, &pass->context, &gap) < 0)
			return -EBADMSG;
	} else if (gap_state != GAP_EMPTY && !stream->stopped) {
		pass->result.gap_in_hand = true;
	}

	if (atomic_load_explicit(&slot->interrupted, memory_order_relaxed) > 0)
		put_gap(pass, stream, atomic_exchange(&slot->interrupted, 0), 0);
	return 0;
}

static int drain_slots(struct pass *pass, uint32_t n_slots, uint64_t name_time)
{
	struct producer *producer = pass->producer;

	for (uint32_t i = 0; i < n_slots; i++) {
		struct slot *slot = &producer->reader.region.slots[i];
		struct stream *stream;

		if (atomic_load_explicit(&slot->state, memory_order_acquire) == SLOT_FREE)
			continue;
		if (drain_losses(pass, i) < 0)
			return -EBADMSG;

		stream = existing_stream(producer, i);
		if (!stream)
			continue;

		producer_check_thread_name(producer, stream, slot, stream->exited ? 0 : name_time);
		if (stream->exited && !stream->stopped) {
			end_stream(pass, i, false);
			reader_free_slot(slot);
			reader_announce_room(&producer->reader, false);
		}
	}
	return 0;
}

/* Before looking for blocks, so that a thread that is seen to be gone has no more to come. */
static void note_exits(struct producer *producer, uint32_t n_slots)
{
	for (uint32_t i = 0; i < n_slots; i++)
		if (atomic_load_explicit(&producer->reader.region.slots[i].state,
					 memory_order_acquire) == SLOT_EXITED)
			stream_of(producer, i)->exited = true;

	for (uint32_t i = 0; i < producer->streams->len; i++)
		if (existing_stream(producer, i))
			existing_stream(producer, i)->stopped = false;
}

struct drained drain_producer(struct producer *producer, enum drain_extent extent)
{
	struct reader *reader = &producer->reader;
	struct region_header *header = reader_header(reader);
	uint64_t name_time =
		extent == DRAIN_ALL_AND_NAMES ? UINT64_MAX : producer->daemon->timebase.cut.ns;
	struct pass pass;
	uint32_t n_slots;
	int r = 0;

	producer_check_name(producer, name_time);
	/* A program that got no answer in time has enlarged the region itself. */
	if (!producer_is_traced(producer) ||
	    (!reader->grown && (!atomic_load(&header->grown) || reader_grow(reader) < 0)))
		return (struct drained){};

	pass_start(&pass, producer);
	n_slots = reader_slots_used(reader);
	note_exits(producer, n_slots);
	r = drain_blocks(&pass, extent);
	producer->drained_until = pass_end(&pass);
	producer->is_behind = pass.context.until != UINT64_MAX;
	if (r == 0)
		r = drain_slots(&pass, n_slots, name_time);
	if (atomic_load_explicit(&header->lost, memory_order_relaxed) > 0)
		put_gap(&pass, &producer->whole,
			atomic_exchange(&header->lost, 0) % (UINT64_C(1) << 48), 0);
	turn_to(&pass, nullptr);

	if (r < 0)
		producer_give_up(producer, "its region is damaged");
	else if (!charge_bytes(&producer->charge,
			       producer->process->bytes + producer->catalog.part_bytes +
				       (size_t)producer->streams->len * STREAM_BYTES))
		producer_give_up(
			producer,
			"the sites and threads of its user's programs take too much memory");
	/* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): it holds no address */
	return pass.result;
}

void drain_end(struct producer *producer, bool cut_short)
{
	struct decoder *whole = &producer->whole.decoder;
	struct pass pass;

	pass_start(&pass, producer);
	for (uint32_t i = 0; i < producer->streams->len; i++)
		end_stream(&pass, i, cut_short);

	/* Later than any of its threads, so that the merge brings it last. */
	whole->last = MAX(whole->last, cut_short ? 0 : producer->daemon->timebase.cut.ns) + 1;
	if (cut_short)
		put_gap(&pass, &producer->whole, 0, GAP_ANY_SHARED);
	put_exit(&pass, &producer->whole);
}
