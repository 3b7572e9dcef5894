/* The processes, threads and call sites of one capture, made as its files name them. */
#pragma once

#include "proto/read/item.h"

/* A pid or tid as a file has it. One that is no 32-bit number gets a number made up for it. */
struct label_id {
	int64_t number;
	struct text text; /* if it has bytes, `number` does not count */
};

struct actor {
	int64_t key;
	struct process *process; /* nullptr once it is gone */
	uint64_t id;             /* of the last one */
	uint64_t uuid;           /* for the decoder */
	struct thread *whole;    /* with tid 0 */
	GHashTable *members, *categories, *sites;
};

struct member {
	int64_t key;
	struct thread *thread;
	struct actor *actor;
	uint64_t uuid; /* for the decoder */
	bool is_lane;  /* if it is no thread, but a lane of tracedd's Chrome JSON */
};

struct site_key {
	struct text category, name, file;
	uint32_t line;
	bool is_bare;     /* only a name, and no event's */
	bool is_interned; /* the name; no part of the site's identity */
};

struct cast;

/*
 * `numbers` maps pids and tids to the cast that has them. Casts that share it are kept apart: one
 * that comes later gets other numbers.
 */
struct cast *cast_new(GHashTable *numbers);
void cast_free(struct cast *cast);

struct actor *cast_actor(struct cast *cast, struct label_id pid);
/* If the pid's last process had that uuid and is gone, the new one is it after an exec. */
struct actor *cast_actor_by_uuid(struct cast *cast, struct label_id pid, uint64_t uuid);
/* nullptr if there is none. */
struct actor *cast_find_actor(struct cast *cast, struct label_id pid);
struct member *cast_member(struct cast *cast, struct actor *actor, struct label_id tid);
/* nullptr if the process is gone, or another cast's. */
struct actor *cast_actor_of(struct cast *cast, const struct process *process);
/* These tell `stage`. The same pid or tid then makes a new one. */
void cast_remove_member(struct member *member, struct stage *stage);
void cast_remove_actor(struct cast *cast, struct actor *actor, struct stage *stage);
void cast_remove_all(struct cast *cast, struct stage *stage);

/* nullptr if the name is new and the cast has too many; then use "" and a run-time name. */
const struct site *cast_site(struct cast *cast, struct actor *actor, const struct site_key *key);
/* Text that lives as long as the process. */
const char *cast_string(struct actor *actor, struct text text);
/* The id of a site that stands for an argument's key. */
uint32_t cast_key(struct actor *actor, struct text key);

void cast_rename_process(struct actor *actor, struct text name);
void cast_rename_thread(struct member *member, struct text name);
void cast_add_ancestor(struct actor *actor, int32_t pid);
/* Adds to a process's name where it is from: `always`, or if its pid was changed. */
void cast_mark(const struct cast *cast, struct process *process, const char *place, bool always);
