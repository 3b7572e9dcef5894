#include "shm/writer.h"

#include <errno.h>
#include <signal.h>

enum {
	/* What may have to precede an event's payload. */
	EVENT_OVERHEAD = 3 * RECORD_PAYLOAD_HEAD + sizeof(struct time_base) + sizeof(struct label),

	SMALLEST_PAGE = 4096,

	WAIT_STEP_MS = 50,
	/* Covers a daemon whose pid says nothing: a zombie, or one in another namespace. */
	WAIT_SILENCE_MS = 10000,
};

static struct region_header *header_of(const struct writer *writer)
{
	return &writer->pool->region.front->header;
}

static enum clock_kind writer_clock(const struct writer *writer)
{
	return writer->settings & SETTING_COUNTER ? CLOCK_KIND_COUNTER : CLOCK_KIND_BOOTTIME;
}

static void raise_mark(_Atomic uint32_t *mark, uint32_t value)
{
	uint32_t seen = atomic_load_explicit(mark, memory_order_relaxed);

	while (seen < value && !atomic_compare_exchange_weak(mark, &seen, value))
		continue;
}

[[gnu::cold]] bool writer_open(struct writer *writer, struct writer_pool *pool, int32_t tid)
{
	struct region_header *header = &pool->region.front->header;

	if (!atomic_load_explicit(&header->grown, memory_order_acquire))
		return false;

	for (uint32_t i = 0; i < pool->region.shape.slots; i++) {
		struct slot *slot = &pool->region.slots[i];

		/* Pairs with the release in reader_free_slot(): the daemon is done with it. */
		if (atomic_load_explicit(&slot->state, memory_order_acquire) != SLOT_FREE)
			continue;

		slot->tid = tid;
		slot->gap.number = 0;
		atomic_store_explicit(&slot->read_sequence, 0, memory_order_relaxed);
		shared_name_set(&slot->name, "", false);
		atomic_store_explicit(&slot->gap_state, GAP_EMPTY, memory_order_relaxed);
		atomic_store_explicit(&slot->state, SLOT_LIVE, memory_order_release);
		raise_mark(&header->slots_used, i + 1);

		writer->pool = pool;
		writer->shared_settings = &header->settings;
		writer->slot = slot;
		return true;
	}
	return false;
}

static void sign_block(struct writer *writer)
{
	writer->block->slot = (uint32_t)(writer->slot - writer->pool->region.slots);
	writer->block->sequence = writer->sequence;
	writer->used = BLOCK_HEAD;
}

static void forbid_in_place(struct writer *writer)
{
	memset(writer->limit, 0, sizeof(writer->limit));
}

void writer_finish_block(struct writer *writer)
{
	struct block *block = writer->block;
	bool holder = writer->holder;

	if (!block)
		return;

	forbid_in_place(writer);
	writer->block = nullptr;
	writer->holder = false;
	/* A writer that is cut short from here on has no block to finish again. */
	atomic_signal_fence(memory_order_seq_cst);
	writer->sequence++;
	atomic_store_explicit(&block->state, writer->used | BLOCK_FINISHED, memory_order_release);
	if (holder)
		atomic_fetch_sub_explicit(&writer->pool->holders, 1, memory_order_relaxed);
}

/* The lowest free block: it is the likeliest to be in the cache, and the rest stay untouched. */
static struct block *take_block(struct writer *writer)
{
	struct region *region = &writer->pool->region;

	for (uint32_t word = 0; word < region_words(region); word++) {
		uint64_t taken = atomic_load_explicit(&region->taken[word], memory_order_relaxed);

		while (~taken) {
			uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(~taken);
			uint64_t bit = UINT64_C(1) << index % 64;

			if (index >= region->shape.blocks)
				break;

			/* Pairs with the release in reader_free_block(): its reads are over. */
			taken = atomic_fetch_or_explicit(&region->taken[word], bit,
							 memory_order_acquire);
			if (!(taken & bit)) {
				raise_mark(&header_of(writer)->words_used, word + 1);
				return &region->blocks[index];
			}
		}
	}
	return nullptr;
}

/*
 * The first touch of a page costs as much as hundreds of events, and only this process should be
 * billed for it. A thread that fills blocks therefore takes the faults of two blocks in one event,
 * which leaves fewer than one plain event in a thousand with a fault. The other block may be
 * another thread's, but nothing is done with what is read from it.
 */
[[gnu::no_sanitize("thread")]] static void touch_pair(const struct region *region,
						      struct block *block)
{
	size_t first = (size_t)(block - region->blocks) & ~(size_t)1;
	size_t count = first + 1 < region->shape.blocks ? 2 : 1;
	const volatile uint8_t *bytes = (const uint8_t *)&region->blocks[first];

	block->touched = true;
	for (size_t at = 0; at < count * BLOCK_SIZE; at += SMALLEST_PAGE)
		(void)bytes[at];
}

static bool should_wait(const struct writer *writer)
{
	const struct region_header *header = header_of(writer);

	return (atomic_load(&header->settings) & SETTING_LOSSLESS) &&
	       atomic_load(&writer->pool->gave_up_beat) != atomic_load(&header->heartbeat) + 1;
}

[[gnu::cold]] static struct block *wait_for_block(struct writer *writer, uint32_t freed)
{
	struct region_header *header = header_of(writer);
	uint32_t beat = atomic_load(&header->heartbeat);
	uint64_t silence = 0;
	struct block *block = nullptr;
	int saved_errno = errno;

	while (!block && should_wait(writer)) {
		pid_t daemon = atomic_load(&header->daemon_pid);
		uint64_t start = clock_now(), waited;

		region_wait(&header->freed, freed, WAIT_STEP_MS);
		freed = atomic_load_explicit(&header->freed, memory_order_acquire);
		block = take_block(writer);

		/* Time that this process itself spent stopped is not the daemon's silence. */
		waited = clock_now() - start;
		silence += waited < WAIT_STEP_MS * NS_PER_MS ? waited : WAIT_STEP_MS * NS_PER_MS;
		if (atomic_load(&header->heartbeat) != beat) {
			beat = atomic_load(&header->heartbeat);
			silence = 0;
		} else if (silence > WAIT_SILENCE_MS * NS_PER_MS ||
			   (!block && daemon > 0 && kill(daemon, 0) < 0 && errno == ESRCH)) {
			atomic_store(&writer->pool->gave_up_beat, beat + 1);
		}
	}
	errno = saved_errno;
	return block;
}

[[gnu::noinline]] static void put(struct writer *writer, uint32_t tag, uint64_t delta,
				  const void *payload, size_t size)
{
	writer_publish(writer, writer->block,
		       record_put(writer_cursor(writer), tag, delta, payload, size));
}

/* Returns the delta for a record at `stamp`. */
static uint64_t rebase(struct writer *writer, uint64_t stamp)
{
	if (!writer->has_base || stamp - writer->base > UINT32_MAX) {
		struct time_base base = { stamp, writer_clock(writer) };

		put(writer, RECORD_TIME, 0, &base, sizeof(base));
		writer->base = stamp;
		writer->has_base = true;
	}
	return stamp - writer->base;
}

static uint64_t delta_now(struct writer *writer)
{
	return rebase(writer, clock_stamp(writer_clock(writer)));
}

/* Returns whether the gap still holds what this writer left in it. */
static bool lock_gap(struct writer *writer)
{
	/* Acquire, so that no store to the gap is seen by a daemon whose swap then succeeds. */
	return atomic_exchange_explicit(&writer->slot->gap_state, GAP_WRITING,
					memory_order_acq_rel) != GAP_EMPTY;
}

[[gnu::cold, gnu::noinline]] static void move_gap_into_block(struct writer *writer)
{
	if (lock_gap(writer))
		put(writer, RECORD_GAP, 0, &writer->slot->gap, sizeof(struct gap));
	atomic_store_explicit(&writer->slot->gap_state, GAP_EMPTY, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
	writer->losing = false;
}

static bool start_block(struct writer *writer)
{
	struct writer_pool *pool = writer->pool;
	uint32_t freed = atomic_load_explicit(&header_of(writer)->freed, memory_order_acquire);
	uint32_t most_holders = pool->region.shape.blocks - pool->region.shape.blocks / 4;
	struct block *block = nullptr;
	uint64_t wait_start = 0;

	/* Losing an event should not cost a search of a region that is known to be full. */
	if (!writer->found_full || freed != writer->freed_when_full)
		block = take_block(writer);
	if (!block && should_wait(writer)) {
		wait_start = clock_stamp(writer_clock(writer));
		block = wait_for_block(writer, freed);
	}
	/* At once, or a writer that is cut short would leave the block taken for good. */
	writer->block = block;
	atomic_signal_fence(memory_order_seq_cst);
	writer->found_full = !block;
	writer->freed_when_full = freed;
	if (!block)
		return false;

	/*
	 * An idle thread keeps its block. So that idle threads cannot starve the others, the last
	 * quarter of the blocks are only lent for one event each.
	 */
	writer->holder =
		atomic_fetch_add_explicit(&pool->holders, 1, memory_order_relaxed) < most_holders;
	if (!writer->holder)
		atomic_fetch_sub_explicit(&pool->holders, 1, memory_order_relaxed);

	if (writer->sequence > 0 && !block->touched)
		touch_pair(&pool->region, block);
	sign_block(writer);
	writer->has_base = false;
	writer->label_changed |=
		writer->label.context || writer->label.group || writer->label.fiber;

	if (writer->losing)
		move_gap_into_block(writer);
	if (wait_start) {
		put(writer, RECORD_WAIT_BEGIN, rebase(writer, wait_start), nullptr, 0);
		put(writer, RECORD_WAIT_END, delta_now(writer), nullptr, 0);
	}
	return true;
}

static void follow_settings(struct writer *writer)
{
	uint32_t settings = atomic_load_explicit(writer->shared_settings, memory_order_relaxed);

	if (settings != writer->settings) {
		forbid_in_place(writer);
		writer->settings = settings;
		writer->has_base = false;
	}
}

bool writer_append(struct writer *writer, uint32_t tag, const uint8_t *payload, size_t size)
{
	uint64_t delta;

	follow_settings(writer);
	if (writer->used + EVENT_OVERHEAD + size > BLOCK_SIZE && writer->used > BLOCK_SIZE / 2)
		writer_finish_block(writer);

	for (;;) {
		size_t part;

		if (!writer->block && !start_block(writer))
			return false;
		if (writer->used + EVENT_OVERHEAD + size <= BLOCK_SIZE)
			break;

		/* Never all of it: the daemon looks for parts only before a payload. */
		part = BLOCK_SIZE - writer->used - EVENT_OVERHEAD;
		put(writer, RECORD_PART, 0, payload, part);
		payload += part;
		size -= part;
		writer_finish_block(writer);
	}

	delta = delta_now(writer);
	if (writer->label_changed) {
		writer->label_changed = false;
		put(writer, RECORD_LABEL, 0, &writer->label, label_size(&writer->label));
	}
	put(writer, tag, delta, payload, size);

	if (!writer->holder)
		writer_finish_block(writer);
	else if (!(writer->settings & SETTING_CPU_TIME))
		writer->limit[writer_clock(writer)] = BLOCK_SIZE;
	return true;
}

void writer_lose(struct writer *writer, const struct lost_event *event)
{
	struct slot *slot = writer->slot;
	struct gap *gap = &slot->gap;

	/* A gap lies between two blocks. */
	writer_finish_block(writer);
	follow_settings(writer);

	if (!lock_gap(writer)) {
		gap->clock = (uint8_t)writer_clock(writer);
		gap->first = gap->last = clock_stamp(gap->clock);
		gap->unsorted = 0;
		gap->flags = gap->n_counts = gap->n_spans = 0;
		atomic_store_explicit(&slot->gap_sequence, writer->sequence, memory_order_relaxed);
		/* If the thread is killed before here, the old number says the gap was reported. */
		atomic_signal_fence(memory_order_seq_cst);
		gap->number = ++writer->gap_number;
	} else {
		gap->last = clock_stamp(gap->clock);
	}

	if (event)
		gap_add(gap, event);
	else
		gap->flags |= GAP_ANY_OWN | GAP_ANY_SHARED;

	writer->losing = true;
	writer->gap_version += GAP_STATE_MASK + 1;
	/* Pairs with the acquire in reader_take_gap(). */
	atomic_store_explicit(&slot->gap_state, writer->gap_version | GAP_READY,
			      memory_order_release);
}

/* Only what the block says is published is sure to be whole. */
static void settle_block(struct writer *writer)
{
	uint32_t used = atomic_load_explicit(&writer->block->state, memory_order_relaxed);

	if (used == 0)
		sign_block(writer);
	else
		writer->used = used;
	/* Past this block the daemon would not take it from the slot. It skips a repeated one. */
	if (writer->losing)
		move_gap_into_block(writer);
}

[[gnu::cold]] void writer_close(struct writer *writer, bool cut_short)
{
	if (!writer->slot)
		return;

	if (cut_short && writer->block)
		settle_block(writer);
	if (cut_short)
		writer_lose(writer, nullptr);
	writer_finish_block(writer);
	/* The daemon loads this before it looks for blocks, and so finds the last of them. */
	atomic_store_explicit(&writer->slot->state, SLOT_EXITED, memory_order_release);
}
