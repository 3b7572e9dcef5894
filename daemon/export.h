/* Takes a store through the merge and an encoder to its files, in slices between the drains. */
#pragma once

#include "daemon/buffer.h"
#include "daemon/daemon.h"
#include "daemon/trace_file.h"

/* Where and how a client wants something written. It owns `fd` and `name`. */
struct destination {
	int fd; /* -1 for a folder, whose files the client opens as they are needed */
	char *name;
	struct format_options format;
};

struct export;

/* Both are called from the event loop. */
struct export_owner {
	void (*done)(void *context, struct export *export); /* once; it may free the export */
	/* For a folder: a file has no output yet and needs export_open_file(), or it is done. */
	void (*file)(void *context, struct export *export, const struct trace_file *file);
	void *context;
};

struct export_stages {
	struct filter filter;
	const char *fold;
	uint64_t rotate_size; /* or 0 */
};

struct export
{
	struct daemon *daemon;
	GList link;
	struct export_owner owner;
	char *name;
	struct store store;
	struct totals totals; /* set when it is done */
	uint64_t folded;      /* the same */
	uint64_t bytes;       /* of the files that are done */
	char *error;          /* a sentence */

	char *categories, *process_glob; /* of the filter */
	struct nesting *nesting;
	struct fold *fold;
	struct seam *seam;
	uint64_t rotate_size;
	GQueue files; /* the first is being written, and the last encoded */

	uint64_t until; /* records up to here may be merged */
	uint64_t sums_due;
	bool started, merged, ending, asked_for_file, orphaned;
};

void destination_clear(struct destination *destination);

int exports_setup(struct daemon *daemon);
/* Takes over what `destination` holds, and copies the rest. */
struct export *export_new(struct daemon *daemon, struct destination *destination,
			  const struct export_stages *stages, const struct export_owner *owner);
void export_free(struct export *export);
/* For events that do not come from the store. Only before any that do. */
struct sink *export_sink(struct export *export);

/* Its store now has all there will be up to `time`, late arrivals aside. */
void export_advance(struct export *export, uint64_t time);
/* Nothing more will be added, and records after `until` are not wanted. */
void export_end(struct export *export, uint64_t until);
uint64_t export_bytes(const struct export *export);

/* Takes over `fd`, unless it returns false because no file is waiting for one. */
bool export_open_file(struct export *export, int fd, const char *name);
/* Nobody is left to open files: the current one is the last. */
void export_orphan(struct export *export);
