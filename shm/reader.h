/*
 * The daemon's side of a region. A client can write any of it at any time, so each value is read
 * once and checked before use, and no loop's length depends on the client beyond the shape.
 */
#pragma once

#include "shm/region.h"

struct reader {
	struct region region;
	int fd;
	bool grown; /* known first-hand; before that only the front may be touched */
	uint32_t generation;
	uint32_t category_bytes, site_bytes; /* read so far */
};

/* A block that holds records, as found by reader_find_blocks(). */
struct found_block {
	uint32_t slot, sequence, index;
};

struct site_copy {
	struct site_entry entry;
	char text[2 * (SITE_TEXT_MAX + 1) + EVENT_EXTRAS_MAX * (EVENT_KEY_MAX + 1)];
};

/* Takes over `fd` if it succeeds. -EPROTO: another layout; -EBADMSG: not a sealed region. */
int reader_open(struct reader *reader, int fd);
/* With `discard`, frees the memory too, which a forked child might otherwise keep alive. */
void reader_close(struct reader *reader, bool discard);
int reader_grow(struct reader *reader);

static inline struct region_header *reader_header(const struct reader *reader)
{
	return &reader->region.front->header;
}

/* Tells the client what is recorded. The caller then sets the switch of every category. */
void reader_publish(struct reader *reader, const char *patterns, uint32_t settings);
void reader_set_switch(struct reader *reader, uint32_t category, bool on);

/* These two return 1 with the next new entry, 0 without one, or -EBADMSG. */
int reader_next_category(struct reader *reader, char ret[CATEGORY_NAME_MAX + 1]);
int reader_next_site(struct reader *reader, struct site_copy *ret);

/* Copies the name if its version is not `*version`, and returns whether it did. */
bool reader_name(const struct shared_name *name, uint32_t *version, char ret[NAME_SIZE],
		 bool *ret_chosen);

uint32_t reader_slots_used(const struct reader *reader);
void reader_free_slot(struct slot *slot);
/*
 * Takes the gap that comes before block `sequence`, if there is one. `dead` says that the thread
 * cannot be writing it any more. The copy is not yet validated.
 */
bool reader_take_gap(struct slot *slot, uint32_t sequence, bool dead, struct gap *ret);

/*
 * `ret` has room for every block. Returns false if it stopped early, because more blocks are taken
 * and still empty than threads can explain: reading a hole costs the reader a page.
 */
bool reader_find_blocks(const struct reader *reader, struct found_block *ret, size_t *ret_count);
void reader_free_block(struct reader *reader, uint32_t index);
/* Call after freeing blocks. */
void reader_announce_room(struct reader *reader, bool wake);
/* Gives back the pages of the free blocks from `first` up. */
void reader_trim(struct reader *reader, uint32_t first);

/* Starts loading what a drain of a quiet program reads. It cannot fault, or fill in a hole. */
static inline void reader_prefetch(const struct reader *reader)
{
	const struct region *region = &reader->region;

	__builtin_prefetch(&region->front->header.slots_used);
	__builtin_prefetch(&region->front->header.name_seen);
	__builtin_prefetch(region->taken);
	__builtin_prefetch(region->slots);
	__builtin_prefetch(region->blocks);
}

static inline uint32_t reader_block_state(const struct block *block)
{
	return atomic_load_explicit(&block->state, memory_order_acquire);
}
