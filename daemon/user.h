/* Who is on the other end of a socket, what they may see, and how much they may have. */
#pragma once

#include <sys/socket.h>

#include "daemon/daemon.h"

enum resource {
	RESOURCE_CONNECTIONS, /* to the control socket */
	RESOURCE_PROGRAMS,    /* traced ones, and connections that may become one */
	RESOURCE_SESSIONS,
	RESOURCE_DUMPS,
	RESOURCE_COUNT,
};

struct peer {
	uid_t uid;
	pid_t pid;
	bool sees_all;
};

/* A unit of a resource, kept inside the thing that it pays for. Zeroed, it stands for none. */
struct charge {
	struct daemon *daemon;
	uid_t uid;
	enum resource resource;
	size_t bytes;
};

/* Whether it sees all takes a lookup, which only `with_rights` does. Returns a negative errno. */
int peer_of_socket(const struct daemon *daemon, int socket, bool with_rights, struct peer *ret);

static inline bool peer_sees(const struct peer *peer, uid_t uid)
{
	return peer->sees_all || peer->uid == uid;
}

/* False if the user has reached the limit. */
bool charge_take(struct daemon *daemon, uid_t uid, enum resource resource, struct charge *ret);
/* Sets how much memory the thing takes. False if that grew, and past the user's limit. */
bool charge_bytes(struct charge *charge, size_t bytes);
void charge_release(struct charge *charge);
unsigned user_limit(enum resource resource);
/* For the buffers of all the user's sessions together. */
uint64_t user_memory_limit(const struct peer *peer);
