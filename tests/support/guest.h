/* A throwaway machine with a real systemd; the script `guest` makes it. */
#pragma once

#include "tests/support/child.h"

/*
 * Boots one and moves the test into it, or skips the test. From then on commands and paths are the
 * guest's: it has the scratch folder, read-only the source and build folders, and a /usr that may
 * be written to. $TRACEDD_DIR is unset, and $PATH has the traced programs but not the built ones.
 */
void enter_guest(void);
/* What a unit and systemd have logged about it, a message a line. */
const char *journal_of(const char *unit);
