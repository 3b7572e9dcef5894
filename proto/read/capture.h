/*
 * A capture: files that share their processes and their clock. It is one file of another writer,
 * or those of tracedd that are from one host.
 */
#pragma once

#include "proto/read/arranger.h"
#include "proto/read/file.h"
#include "proto/read/joiner.h"
#include "proto/read/overlay.h"
#include "proto/read/survey.h"

struct part {
	struct file file;
	struct survey survey;
	unsigned number; /* among all inputs */
	bool own, is_json, cpu_time;
	struct origin origin;
};

struct capture {
	struct stage exit; /* moves items onto the common clock */
	struct stage *next;
	GPtrArray *parts;
	struct cast *cast;
	struct read_result *remarks;
	bool (*wants_argument)(struct text key);
	struct origin origin;
	uint64_t end_time, shift, host_salt;
	char *place;     /* for its processes' names */
	bool tell_place; /* even for those that kept their pid */
	uint64_t lost, overwritten;
	GHashTable *cpus; /* of all captures: whose each number is */

	struct arranger *arranger; /* nullptr for tracedd's own */
	struct overlay *overlay;   /* nullptr unless they overlap */
	struct joiner joiner;
	struct coverage coverage;
	unsigned parts_done;
	uint64_t bytes_done;

	/* While several are merged: items that are decoded and wait for their turn. */
	struct stage queue_entry;
	GString *queue;
	size_t queue_at;
	struct item head;
	bool has_ended;
};

static inline const struct part *capture_first_part(const struct capture *capture)
{
	return capture->parts->pdata[0];
}

/* `numbers` is as for cast_new(). */
struct capture *capture_new(const struct origin *origin, GHashTable *numbers, GHashTable *cpus,
			    struct read_result *remarks);
/* In the order of their ends. */
void capture_add(struct capture *capture, struct part *part, struct scratch *scratch);
void capture_free(struct capture *capture);
struct decoder_setup capture_setup(struct capture *capture, const struct part *part,
				   struct stage *next);
/* Says what is wrong with a file that has been read to its end, and stops it. */
void capture_finish_part(struct capture *capture, struct part *part);

/* Passes some items to `next`; with `queued`, only capture_advance() does. */
void capture_start(struct capture *capture, struct stage *next, bool queued);
/* Returns 1 if there is more, 0, or a negative errno. */
int capture_pump(struct capture *capture);
/* How much of its files the pumping has covered, in bytes. */
uint64_t capture_progress(const struct capture *capture);
/* Moves the next queued item into `head`; false if there is none. */
bool capture_advance(struct capture *capture);
/* Passes `head` on. */
void capture_release(struct capture *capture);
