/*
 * The region: one sealed memfd per process, written by its threads and read by the daemon.
 *
 *	front, always there          | added when the process is first recorded
 *	header, switches, categories | taken bits, thread slots, sites, blocks
 *
 * The mapping covers all of it from the start, but the file is only as long as the front until
 * region_grow(), so that even under mlockall() a process that nobody records pays for no more.
 *
 * A block goes round like this, and only the side named makes each move:
 *
 *	free --writer sets its taken bit--> being written --writer sets BLOCK_FINISHED--> finished
 *	  ^                                                                                  |
 *	  +------------------ daemon zeroes its state and clears its bit --------------------+
 *
 * The daemon reads a block in either later state, up to the published length. Everything that it
 * reads here may be a lie, and it takes a client's identity from the socket instead.
 */
#pragma once

#include <stdatomic.h>

#include "shm/gap.h"
#include "shm/record.h"

#define REGION_MAGIC 0x64656361u
#define REGION_NAME_PREFIX "tracedd:" /* of the memfd; the daemon's folder follows */

enum {
	REGION_VERSION = 1,

	BLOCK_SIZE = 8 * 1024,
	BLOCKS_MIN = 4,
	BLOCKS_DEFAULT = 52 * 1024 * 1024 / BLOCK_SIZE,
	BLOCKS_MAX = 1024 * 1024 * 1024 / BLOCK_SIZE,
	SLOTS_MAX = 8192,
	SITE_BYTES_MIN = 16 * 1024,
	SITE_BYTES_DEFAULT = 8 * 1024 * 1024,
	SITE_BYTES_MAX = 128 * 1024 * 1024,
	SITE_IDS_MAX = 512 * 1024, /* an empty key takes a byte here, but far more in the daemon */
	SITE_TEXT_MAX = 1024,      /* of a name or a file name */

	CATEGORIES_MAX = 4096, /* index 0 stands for all that did not fit */
	CATEGORY_BYTES = 112 * 1024,
	CATEGORY_NAME_MAX = 255,
	REGION_PATTERNS_SIZE = 3900,
};

enum {
	SWITCH_ASK,
	SWITCH_OFF,
	SWITCH_ON
};

/* region_header.settings */
enum {
	SETTING_COUNTER = 1,     /* stamp with the cycle counter */
	SETTING_CPU_TIME = 2,    /* add EXTRA_CPU_TIME to begins and ends */
	SETTING_LOSSLESS = 4,    /* wait for a block */
	SETTING_NAME_MATTERS = 8 /* a session picks processes by name */
};

/* The one message on the clients' socket; the memfd comes with it. Closing is the answer. */
struct hello {
	uint32_t magic, version;
};

/* Sent in its place by tracectl, with a region that it found. Both pids are as it sees them. */
struct introduction {
	struct hello hello;
	int32_t pid, sender;
};

struct region_shape {
	uint32_t blocks, slots, site_bytes;
};

/* A torn read does no harm, since the version changes afterwards and causes another. */
struct shared_name {
	_Atomic uint32_t version;
	uint32_t chosen; /* by the program; otherwise it is the kernel's, which may change */
	char text[NAME_SIZE];
};

struct region_header {
	/* Set before the hand-over. */
	struct hello hello;
	struct region_shape shape;
	int32_t pid;    /* in the process's own namespace */
	uint32_t image; /* changes with exec, but is shared by copies of the library */

	/* Written by the client. */
	_Atomic uint32_t category_bytes, site_bytes; /* published so far */
	_Atomic uint32_t slots_used, words_used;     /* high-water marks, the second in `taken` */
	_Atomic uint64_t lost;                       /* by threads that could not get a slot */
	_Atomic uint32_t exiting;                    /* it has got as far as its exit handlers */
	struct shared_name name;

	/* Written by the daemon, rarely: every event reads this line. */
	alignas(64) _Atomic uint32_t settings;
	_Atomic uint32_t generation; /* of the patterns; 0 until the daemon answers */
	_Atomic uint32_t grown;      /* by either side */
	_Atomic int32_t daemon_pid;  /* in the client's namespace, or 0; by the client */
	_Atomic uint32_t forgotten;  /* changes when a session has lost or dropped some past */

	/* Written by the daemon, often. */
	alignas(64) _Atomic uint32_t freed; /* changes when blocks or slots come free; a futex */
	_Atomic uint32_t name_seen;         /* the name.version that it acted on; a futex */
	_Atomic uint32_t heartbeat;

	/* Two, so that a client never has to wait for a daemon that stopped half-way. */
	alignas(64) char patterns[2][REGION_PATTERNS_SIZE];
};

struct region_front {
	struct region_header header;
	alignas(4096) _Atomic char switches[CATEGORIES_MAX];
	char categories[CATEGORY_BYTES]; /* names with their NULs, from index 1 */
};

/* Followed by the name, the file and each key, with their NULs. It takes 1 + `keys` ids. */
struct site_entry {
	uint32_t size, line;
	uint16_t category, keys;
};

enum {
	SLOT_FREE,
	SLOT_LIVE,
	SLOT_EXITED
}; /* the daemon makes only the move back to FREE */

/*
 * slot.gap_state. The writer owns the gap while it is WRITING. When it is READY, with a version in
 * the bits above, whoever first swaps that value away reports the gap: the daemon, so that a
 * thread that idles or dies is accounted for, or the writer, as a record in its next block.
 */
enum {
	GAP_EMPTY,
	GAP_WRITING,
	GAP_READY,
	GAP_STATE_MASK = 3
};

struct slot {
	_Atomic uint32_t state;
	int32_t tid;                  /* in the process's own namespace */
	_Atomic uint32_t interrupted; /* events lost because they interrupted another */
	_Atomic uint32_t gap_state;
	_Atomic uint32_t gap_sequence;  /* of the block that comes after the gap */
	_Atomic uint32_t read_sequence; /* of the next block to free; for a daemon's successor */
	struct shared_name name;
	struct gap gap;
};

enum {
	BLOCK_HEAD = 16,
	BLOCK_FINISHED = 1 << 30
};

struct block {
	_Atomic uint32_t state; /* 0, or the bytes used, head included, and BLOCK_FINISHED */
	uint32_t slot;
	uint32_t sequence; /* among the blocks of that slot's thread */
	uint32_t touched;  /* by writers, for writers; it goes when the pages are given back */
	uint8_t records[BLOCK_SIZE - BLOCK_HEAD];
};

static_assert(sizeof(struct region_header) <= 8192, "layout changed");
static_assert(sizeof(struct region_front) == 124 * 1024, "layout changed");
static_assert(sizeof(struct slot) == 512, "layout changed");
static_assert(sizeof(struct block) == BLOCK_SIZE, "layout changed");

/* One side's private view of a mapped region. */
struct region {
	struct region_front *front;
	_Atomic uint64_t *taken; /* a bit per block */
	struct slot *slots;
	uint8_t *sites;
	struct block *blocks;
	struct region_shape shape;
	size_t size;
};

static inline uint32_t region_words(const struct region *region)
{
	return (region->shape.blocks + 63) / 64;
}

size_t region_size(struct region_shape shape);
/* Borrows `fd`. These two return 0 or a negative errno. */
int region_map(struct region *region, int fd, struct region_shape shape);
int region_grow(struct region *region, int fd);

void shared_name_set(struct shared_name *name, const char *text, bool chosen);
/* `chosen` is the program's name for it, or "" for the kernel's name of the calling thread. */
void shared_name_choose(struct shared_name *name, const char *chosen);

/* On a futex in the region. The wait ends when `*word` is not `seen`, or after `ms`. */
void region_wait(_Atomic uint32_t *word, uint32_t seen, unsigned ms);
void region_wake(_Atomic uint32_t *word);
