/* A session that lasts as long as tracectl's connection to the daemon, with its output. */
#pragma once

#include "client/tracectl/connection.h"
#include "client/tracectl/series.h"

struct attached {
	struct output output;
	struct connection connection;
	Control__Reply *reply; /* the latest; nullptr if the daemon went away */
	struct series *series; /* if the output is a folder */
	bool has_ended;
	int error; /* why the connection is of no more use, if it has ended without a last reply */
};

#define ATTACHED_IDLE { .output = OUTPUT_CLOSED }

/* The name that -s gives, or else `kind` and tracectl's pid. */
char *attached_name(const struct arguments *arguments, const char *kind);
/* Returns once it records into `attached->output`, which the caller has opened. */
int attached_start(struct attached *attached, const char *folder, char *name,
		   Control__Options *options);
/* Readable once the session has ended by itself or has a notice; -1 if it is not running. */
int attached_fd(const struct attached *attached);
/* For when that is readable. Deals with a notice, and returns whether the session has ended. */
bool attached_hear(struct attached *attached);
/* Stops the session, if it has not ended by itself, and waits until its output is complete. */
int attached_stop(struct attached *attached);
void attached_clear(struct attached *attached);
