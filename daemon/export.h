/* Takes a store through the merge and an encoder to an output, in slices between the drains. */
#pragma once

#include "daemon/buffer.h"
#include "daemon/daemon.h"
#include "proto/control/control.pb-c.h"
#include "proto/output/format.h"

/* Where and how a client wants something written. It owns `fd` and `name`. */
struct destination {
	int fd;
	char *name;
	struct format_options format;
};

struct export;
/* Called from the event loop, once; it may free the export. */
typedef void export_done(void *context, struct export *export);

struct export
{
	struct daemon *daemon;
	GList link;
	char *name;
	struct store store;
	struct totals totals; /* set when it is done */
	uint64_t bytes;       /* written */
	char *error;          /* a sentence */
	export_done *done;
	void *context;

	char *categories, *process_glob; /* of the filter */
	struct nesting *nesting;
	struct format *format;
	struct output *output;
	GString *spare;
	uint64_t until; /* records up to here may be merged */
	uint64_t flush_interval, flush_due;
	bool merged, ending, finished, last_piece_taken;
};

void destination_clear(struct destination *destination);

int exports_setup(struct daemon *daemon);
/* Takes over what `destination` holds, and copies the filter. */
struct export *export_new(struct daemon *daemon, struct destination *destination,
			  const struct filter *filter, export_done *done, void *context);
void export_free(struct export *export);

/* Its store now has all there will be up to `time`, late arrivals aside. */
void export_advance(struct export *export, uint64_t time);
/* Nothing more will be added, and records after `until` are not wanted. */
void export_end(struct export *export, uint64_t until);
struct totals export_totals(const struct export *export);
