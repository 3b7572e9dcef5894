/* The clients' socket: each connection brings one region, and closing it is the answer. */
#pragma once

#include "daemon/daemon.h"

int clients_setup(struct daemon *daemon);
void clients_free(struct daemon *daemon);
/* Takes every region that has been sent, without waiting for the event loop to say so. */
void clients_take_all(struct daemon *daemon);
