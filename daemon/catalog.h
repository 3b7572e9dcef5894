/* Copies a region's categories and sites into its process, as records come to need them. */
#pragma once

#include "proto/event/source.h"
#include "shm/clock.h"
#include "shm/reader.h"

struct catalog {
	struct reader *reader;
	struct process *process;
	GArray *bits;          /* by site id: the category_bit(), or 0 for a key */
	size_t part_bytes;     /* that the region's decoders hold */
	uint64_t clock_offset; /* how far a time namespace puts its CLOCK_BOOTTIME ahead of ours */
};

void catalog_init(struct catalog *catalog, struct reader *reader, struct process *process);
void catalog_free(struct catalog *catalog);
/* Returns 0 or -EBADMSG. */
int catalog_read_categories(struct catalog *catalog);
/* These two read more if they must. */
bool catalog_has_category(struct catalog *catalog, uint32_t index);
bool catalog_has_id(struct catalog *catalog, uint32_t id);

/* A program in a time namespace has a CLOCK_BOOTTIME of its own. */
static inline uint64_t catalog_our_stamp(const struct catalog *catalog, uint64_t clock,
					 uint64_t stamp)
{
	return clock == CLOCK_KIND_BOOTTIME ? stamp - catalog->clock_offset : stamp;
}
