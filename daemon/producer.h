/* A traced program, as the daemon sees it: one region, and what is known about its owner. */
#pragma once

#include "daemon/decode.h"
#include "daemon/outer_tids.h"
#include "daemon/user.h"
#include "shm/reader.h"

/* When to ask the kernel for a name again: soon at first, as programs rename early. */
struct name_watch {
	uint32_t version;
	bool chosen;
	uint64_t due, interval;
};

/* The thread in one slot. */
struct stream {
	struct decoder decoder;
	struct name_watch name;
	uint32_t sequence, offset; /* the next record to read */
	bool exited;               /* seen before this drain looked for blocks */
	bool stopped;              /* has records that this drain must leave */
};

struct producer {
	struct daemon *daemon;
	GList link;
	struct charge charge;
	uid_t uid;
	int pidfd;
	sd_event_source *exit_source;
	bool dead;
	bool is_stored;      /* with systemd */
	bool has_siblings;   /* other copies of the library in the same process */
	const char *problem; /* why it is not traced */

	struct reader reader;
	ino_t region_inode;
	uint32_t image;
	int32_t own_pid; /* in its own namespace */
	struct outer_tids tids;
	uint32_t settings;
	uint32_t strikes; /* scans that it made the daemon give up on */

	struct process *process;
	struct name_watch name;
	struct catalog catalog;
	struct stream whole; /* stands for the process */
	GPtrArray *streams;  /* by slot */
	uint64_t drained_until;
	bool is_behind;          /* that is before the cut of its latest drain */
	uint32_t blocks_peak;    /* the highest in use lately */
	uint32_t blocks_touched; /* the highest whose pages have not been given back */

	GQueue subscriptions;
};

struct newcomer {
	struct peer peer;
	int pidfd; /* or a negative errno; -ESRCH if it is dead */
	int memfd;
	struct charge charge;
	bool is_stored;
};

/*
 * Takes over all that `newcomer` holds. Once it returns, the region says what to record. Returns
 * nullptr if the region was known, or is already done with.
 */
struct producer *producer_add(struct daemon *daemon, struct newcomer *newcomer);
/* For `struct newcomer`. */
int producer_pidfd(pid_t pid);
/* Reads what is left, tells the sessions that it is gone, and frees it. */
void producer_retire(struct producer *producer);
/* Without waiting for the event loop to say so. */
void producers_retire_exited(struct daemon *daemon);
/* Tells the region what its subscriptions ask for. */
void producer_publish(struct producer *producer);
/* Stops reading from it. `problem` is static. */
void producer_give_up(struct producer *producer, const char *problem);

static inline bool producer_is_traced(const struct producer *producer)
{
	return !producer->problem;
}

/* Follows renames. With `now` as UINT64_MAX it asks the kernel in any case. */
void producer_check_name(struct producer *producer, uint64_t now);
void producer_check_thread_name(struct producer *producer, struct stream *stream,
				const struct slot *slot, uint64_t now);
