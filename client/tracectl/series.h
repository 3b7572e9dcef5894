/* The folder of `record --rotate` and `--save-on`, and the files that this command writes in it. */
#pragma once

#include "client/tracectl/output.h"

struct series {
	const struct arguments *arguments;
	struct output current;
	GQueue kept; /* complete files, oldest first */
	uint64_t opened, written;
	bool failed;
};

static inline bool series_is_wanted(const struct arguments *arguments)
{
	return GIVEN(arguments, ROTATE) || GIVEN(arguments, SAVE_ON);
}

/* Makes the folder, and describes it in `folder`. Clearing is needed whatever the result. */
int series_open(struct series *series, const struct arguments *arguments, struct output *folder);
/* Deals with a reply that has a notice, from the daemon in `daemon_folder`. */
int series_take_notice(struct series *series, const char *daemon_folder,
		       const Control__Reply *reply);
/* Says what was written, given the session's last reply. */
int series_conclude(struct series *series, const Control__Reply *reply);
void series_clear(struct series *series);
