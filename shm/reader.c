#include "shm/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	EMPTY_BLOCKS_MAX = 512
};

static uint32_t smaller(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static bool is_sealed_memory(int fd, size_t size)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs filesystem;
	struct stat status;

	/* The seal first: only then does the size stay. Huge pages can run out and raise SIGBUS. */
	return seals >= 0 && (seals & F_SEAL_SHRINK) && fstatfs(fd, &filesystem) == 0 &&
	       filesystem.f_type == TMPFS_MAGIC && fstat(fd, &status) == 0 &&
	       (size_t)status.st_size >= size;
}

int reader_open(struct reader *reader, int fd)
{
	struct {
		struct hello hello;
		struct region_shape shape;
	} start;
	int r;

	if (!is_sealed_memory(fd, sizeof(start)) || pread(fd, &start, sizeof(start), 0) < 0 ||
	    start.hello.magic != REGION_MAGIC)
		return -EBADMSG;
	if (start.hello.version != REGION_VERSION)
		return -EPROTO;
	if (!is_sealed_memory(fd, sizeof(struct region_front)) || start.shape.blocks < BLOCKS_MIN ||
	    start.shape.blocks > BLOCKS_MAX || start.shape.slots > SLOTS_MAX ||
	    start.shape.site_bytes > SITE_BYTES_MAX)
		return -EBADMSG;

	*reader = (struct reader){ .fd = fd };
	r = region_map(&reader->region, fd, start.shape);
	if (r < 0)
		return r;

	reader->generation = atomic_load(&reader_header(reader)->generation);
	return 0;
}

static void punch(struct reader *reader, const void *start, size_t size)
{
	(void)fallocate(reader->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			(const char *)start - (const char *)reader->region.front, (off_t)size);
}

void reader_close(struct reader *reader, bool discard)
{
	struct region *region = &reader->region;

	if (!region->front)
		return;

	if (discard && reader->grown)
		punch(reader, region->blocks, region->shape.blocks * sizeof(struct block));
	(void)munmap(region->front, region->size);
	close(reader->fd);
	*reader = (struct reader){ .fd = -1 };
}

int reader_grow(struct reader *reader)
{
	int r = reader->grown ? 0 : region_grow(&reader->region, reader->fd);

	reader->grown = r == 0;
	return r;
}

void reader_publish(struct reader *reader, const char *patterns, uint32_t settings)
{
	struct region_header *header = reader_header(reader);
	size_t size = strlen(patterns) + 1;

	/* Too long a list only makes the client write more: each session still picks its own. */
	if (size > REGION_PATTERNS_SIZE) {
		patterns = "all";
		size = sizeof("all");
	}

	atomic_store(&header->settings, settings);
	memcpy(header->patterns[++reader->generation % 2], patterns, size);
	/*
	 * A client adds a category and then reads the generation; we do the opposite. With all four
	 * sequentially consistent, at least one of us sees the other and sets the switch right.
	 */
	atomic_store(&header->generation, reader->generation);
}

void reader_set_switch(struct reader *reader, uint32_t category, bool on)
{
	atomic_store(&reader->region.front->switches[category], on ? SWITCH_ON : SWITCH_OFF);
}

int reader_next_category(struct reader *reader, char ret[CATEGORY_NAME_MAX + 1])
{
	uint32_t end = smaller(atomic_load(&reader_header(reader)->category_bytes), CATEGORY_BYTES);
	uint32_t size;
	const char *nul;

	if (end <= reader->category_bytes)
		return 0;

	size = smaller(end - reader->category_bytes, CATEGORY_NAME_MAX + 1);
	memcpy(ret, reader->region.front->categories + reader->category_bytes, size);
	nul = memchr(ret, '\0', size);
	if (!nul)
		return -EBADMSG;

	reader->category_bytes += (uint32_t)(nul - ret) + 1;
	return 1;
}

int reader_next_site(struct reader *reader, struct site_copy *ret)
{
	uint32_t end = smaller(
		atomic_load_explicit(&reader_header(reader)->site_bytes, memory_order_acquire),
		reader->region.shape.site_bytes);
	const uint8_t *at = reader->region.sites + reader->site_bytes;
	size_t text_size, strings = 0;

	if (end <= reader->site_bytes)
		return 0;
	if (end - reader->site_bytes < sizeof(ret->entry))
		return -EBADMSG;

	memcpy(&ret->entry, at, sizeof(ret->entry));
	text_size = ret->entry.size - sizeof(ret->entry);
	if (ret->entry.size > end - reader->site_bytes || text_size > sizeof(ret->text))
		return -EBADMSG;

	memcpy(ret->text, at + sizeof(ret->entry), text_size);
	for (size_t i = 0; i < text_size; i++)
		strings += ret->text[i] == '\0';
	if (ret->entry.keys > EVENT_EXTRAS_MAX || strings != 2u + ret->entry.keys)
		return -EBADMSG;

	reader->site_bytes += ret->entry.size;
	return 1;
}

bool reader_name(const struct shared_name *name, uint32_t *version, char ret[NAME_SIZE],
		 bool *ret_chosen)
{
	uint32_t current = atomic_load_explicit(&name->version, memory_order_acquire);

	if (current == *version)
		return false;

	*version = current;
	*ret_chosen = name->chosen != 0;
	memcpy(ret, name->text, NAME_SIZE);
	ret[NAME_SIZE - 1] = '\0';
	return true;
}

uint32_t reader_slots_used(const struct reader *reader)
{
	return smaller(atomic_load(&reader_header(reader)->slots_used), reader->region.shape.slots);
}

void reader_free_slot(struct slot *slot)
{
	atomic_store_explicit(&slot->state, SLOT_FREE, memory_order_release);
}

bool reader_take_gap(struct slot *slot, uint32_t sequence, bool dead, struct gap *ret)
{
	/* A writer that is losing events keeps changing it, but will report it itself. */
	for (int attempt = 0; attempt < 16; attempt++) {
		uint32_t state = atomic_load_explicit(&slot->gap_state, memory_order_acquire);

		if (state == GAP_EMPTY)
			return false;
		if (state == GAP_WRITING && !dead)
			continue;
		if (atomic_load_explicit(&slot->gap_sequence, memory_order_relaxed) != sequence)
			return false;

		memcpy(ret, &slot->gap, sizeof(*ret));
		/* Release keeps the copy before the swap, which fails if the writer came between.
		 */
		if (atomic_compare_exchange_strong_explicit(&slot->gap_state, &state, GAP_EMPTY,
							    memory_order_acq_rel,
							    memory_order_relaxed))
			return true;
	}
	return false;
}

static uint32_t words_used(const struct reader *reader)
{
	return smaller(atomic_load(&reader_header(reader)->words_used),
		       region_words(&reader->region));
}

bool reader_find_blocks(const struct reader *reader, struct found_block *ret, size_t *ret_count)
{
	const struct region *region = &reader->region;
	uint32_t words = words_used(reader), empty = 0;
	size_t n = 0;

	for (uint32_t word = 0; word < words && empty < EMPTY_BLOCKS_MAX; word++) {
		uint64_t taken = atomic_load_explicit(&region->taken[word], memory_order_relaxed);

		for (; taken; taken &= taken - 1) {
			uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(taken);
			const struct block *block = &region->blocks[index];

			if (index >= region->shape.blocks)
				break;
			/* With state 0 the writer has yet to say whose it is. */
			if (reader_block_state(block) != 0)
				ret[n++] =
					(struct found_block){ block->slot, block->sequence, index };
			else
				empty++;
		}
	}
	*ret_count = n;
	return empty < EMPTY_BLOCKS_MAX;
}

void reader_free_block(struct reader *reader, uint32_t index)
{
	atomic_store_explicit(&reader->region.blocks[index].state, 0, memory_order_relaxed);
	atomic_fetch_and_explicit(&reader->region.taken[index / 64], ~(UINT64_C(1) << index % 64),
				  memory_order_release);
}

void reader_announce_room(struct reader *reader, bool wake)
{
	/* Pairs with the acquire in start_block(): who sees the new value sees the cleared bits. */
	atomic_fetch_add_explicit(&reader_header(reader)->freed, 1, memory_order_release);
	if (wake)
		region_wake(&reader_header(reader)->freed);
}

void reader_trim(struct reader *reader, uint32_t first)
{
	struct region *region = &reader->region;
	uint32_t words = words_used(reader);

	for (uint32_t word = (first + 63) / 64; word < words; word++) {
		/* Taking the free ones keeps writers out of them meanwhile. */
		uint64_t ours = ~atomic_fetch_or(&region->taken[word], UINT64_MAX);

		for (uint32_t start = 0, end; start < 64; start = end + 1) {
			for (end = start; end < 64 && (ours >> end & 1);)
				end++;
			if (end > start)
				punch(reader, &region->blocks[word * 64 + start],
				      (end - start) * sizeof(struct block));
		}
		atomic_fetch_and(&region->taken[word], ~ours);
	}
	reader_announce_room(reader, true);
}
