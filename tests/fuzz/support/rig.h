/* A whole daemon inside the fuzzer, reached through its sockets in a temporary folder. */
#pragma once

#include "proto/control/wire.h"
#include "tests/support/forger.h"

void rig_start(void);
/* Runs the event loop until it has nothing to do at once. */
void rig_turn(void);
/* Sends the request, with `fd` unless that is -1. Returns whether it was carried out. */
bool rig_ask(Control__Request *request, int fd);
/* A small region, with three categories and RIG_SITES sites. */
void rig_forge(struct forger *forger);
/* Drops all sessions and programs. It fails if the daemon keeps a descriptor. */
void rig_reset(void);

enum {
	RIG_SLOTS = 4,
	RIG_SITES = 4,
	RIG_FIRST_TID = 100,
};

static inline uint32_t rig_tag(unsigned kind, unsigned site)
{
	return kind | (1 + 2 * (site % RIG_SITES)) << TAG_SITE_SHIFT;
}

static inline Control__Request rig_request(Control__Request__Command command)
{
	Control__Request request = CONTROL__REQUEST__INIT;

	request.version = CONTROL_VERSION;
	request.command = command;
	return request;
}
