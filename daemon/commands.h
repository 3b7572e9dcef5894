/* Checks a request and carries it out. Nothing has changed when one is refused. */
#pragma once

#include "daemon/connection.h"

void commands_run(struct connection *connection, Control__Request *request);
bool commands_may_drain(const Control__Request *request);
