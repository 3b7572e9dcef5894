/* `record --save-on`: gathers the matches of a session's rules into bursts, and saves a file for
 * each. */
#pragma once

#include "daemon/export.h"
#include "proto/control/control.pb-c.h"
#include "proto/event/rules.h"

struct session;

struct saver {
	struct session *session;
	struct destination folder;
	uint64_t next_free[RULES_MAX]; /* when each rule will have its full allowance of files again
					*/

	GArray *marks; /* of the burst that is being gathered */
	uint64_t burst_matches, burst_start, burst_due, burst_limit, bytes_before_burst;
	struct export *export;
	char *reason; /* for the file that is being written */

	uint64_t matches, skipped;
	bool orphaned;
};

/* Takes over `folder`. */
struct saver *saver_new(struct session *session, struct destination *folder);
void saver_free(struct saver *saver);

/* A rule_matched, with the saver as context. */
void saver_match(void *context, unsigned rule, const struct event *event);
bool saver_wants_crashes(const struct saver *saver);
/* `whole` stands for the process. `signal` is 0 if it only seems to have been killed. */
void saver_crash(struct saver *saver, struct thread *whole, uint64_t time, int signal);

/* Call before the ring evicts, when all up to `time` has been looked at. */
void saver_advance(struct saver *saver, uint64_t time);
/* For a session that has stopped: saves what is gathered. Returns whether a file is under way. */
bool saver_finish(struct saver *saver);
