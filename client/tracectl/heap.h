/* What `tracectl heap` can show: a view for each kind of heap record. */
#pragma once

#include "client/tracectl/arguments.h"
#include "proto/output/format.h"

struct heap_view {
	struct sink sink; /* gets every event of the file */
	/* Called once all is read. Returns whether there were records for this view. */
	bool (*finish)(struct heap_view *view);
	/* Prints the result, as a table or as the arguments ask. */
	int (*print)(struct heap_view *view, const struct totals *totals);
	/*
	 * Optional, for -o, which reads the file once more into `copy`: gets each event just before
	 * the copy does, and nullptr after the last. It may add to the copy.
	 */
	void (*annotate)(struct heap_view *view, struct format *copy, const struct event *event);
	void (*free)(struct heap_view *view);
};

/* These borrow `arguments`. */
struct heap_view *heap_collected_view(const struct arguments *arguments);
struct heap_view *heap_malloc_view(const struct arguments *arguments);
