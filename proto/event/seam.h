/* Lets one stream of events go on in a new file, which gets the begins of the spans that are open
 * and the state of each thread. */
#pragma once

#include "proto/event/event.h"

struct seam;

struct seam_files {
	bool (*is_full)(void *context); /* asked every few events */
	/* Ends the current file, and returns the next one's sink. */
	struct sink *(*turn)(void *context);
	void *context;
};

struct seam *seam_new(const struct seam_files *files, struct sink *first);
void seam_free(struct seam *seam);
struct sink *seam_sink(struct seam *seam);
/* The events and losses of the current file. A begin counts only in the first file that has it. */
struct totals seam_totals(const struct seam *seam);
