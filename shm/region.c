#include "shm/region.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct offsets {
	size_t taken, slots, sites, blocks, end;
};

static size_t round_up(size_t size)
{
	return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

static struct offsets offsets_of(struct region_shape shape)
{
	struct offsets at = { .taken = round_up(sizeof(struct region_front)) };

	at.slots = at.taken + round_up((shape.blocks + 63) / 64 * sizeof(uint64_t));
	at.sites = at.slots + round_up(shape.slots * sizeof(struct slot));
	at.blocks = at.sites + round_up(shape.site_bytes);
	at.end = at.blocks + shape.blocks * sizeof(struct block);
	return at;
}

size_t region_size(struct region_shape shape)
{
	return offsets_of(shape).end;
}

int region_map(struct region *region, int fd, struct region_shape shape)
{
	struct offsets at = offsets_of(shape);
	uint8_t *base = mmap(nullptr, at.end, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (base == MAP_FAILED)
		return -errno;

	/* Writing a core dump would fill in every hole. */
	(void)madvise(base, at.end, MADV_DONTDUMP);
	*region = (struct region){
		.front = (void *)base,
		.taken = (void *)(base + at.taken),
		.slots = (void *)(base + at.slots),
		.sites = base + at.sites,
		.blocks = (void *)(base + at.blocks),
		.shape = shape,
		.size = at.end,
	};
	return 0;
}

int region_grow(struct region *region, int fd)
{
	if (ftruncate(fd, (off_t)region->size) < 0)
		return -errno;

	/* Pairs with the acquire before a thread takes a slot: past the file's end lies SIGBUS. */
	atomic_store_explicit(&region->front->header.grown, 1, memory_order_release);
	atomic_fetch_add(&region->front->header.freed, 1);
	return 0;
}

void shared_name_set(struct shared_name *name, const char *text, bool chosen)
{
	size_t size = strnlen(text, NAME_SIZE - 1);

	memcpy(name->text, text, size);
	name->text[size] = '\0';
	name->chosen = chosen;
	atomic_fetch_add_explicit(&name->version, 1, memory_order_release);
}

void shared_name_choose(struct shared_name *name, const char *chosen)
{
	char kernel_name[16] = "";

	if (!*chosen)
		(void)prctl(PR_GET_NAME, kernel_name);
	shared_name_set(name, *chosen ? chosen : kernel_name, *chosen);
}

void region_wait(_Atomic uint32_t *word, uint32_t seen, unsigned ms)
{
	struct timespec timeout = { ms / 1000, (long)(ms % 1000) * 1000000 };

	(void)syscall(SYS_futex, word, FUTEX_WAIT, seen, &timeout, nullptr, 0);
}

void region_wake(_Atomic uint32_t *word)
{
	(void)syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}
