/* A client without libtracedd, which is free to write anything into its region. */
#pragma once

#include "shm/writer.h"

struct forger {
	int fd;
	struct writer_pool pool;
	struct region_header *header;
	uint32_t ids; /* of sites and keys so far */
};

/* Makes a valid, empty region of full size. These functions exit on failure. */
void forger_open(struct forger *forger, struct region_shape shape, int seals);
void forger_close(struct forger *forger);
/* Each does nothing if there is no room. */
void forger_add_category(struct forger *forger, const char *name);
/* With one key, whose id comes after the site's. Returns the site's. */
uint32_t forger_add_site(struct forger *forger, uint16_t category, const char *name,
			 const char *key);

/* To SOCKET_CLIENTS or SOCKET_CONTROL in $TRACEDD_DIR. Returns -1 if the queue is full. */
int forger_connect(const char *name, int flags);
/* Returns the connection, which the daemon closes once it has dealt with `fd`. */
int forger_hand_over(int fd);
/* Returns once the daemon has closed the connection, and closes it too. */
void forger_await(int socket);
