/*
 * Finds out whether a program that has ended was killed by a signal. It is not the daemon's child,
 * so /proc tells only while it is a zombie and only its own user; Linux 6.15 and later tell anybody
 * once it has been reaped. Failing both, one that skipped its exit handlers is taken for killed.
 */
#pragma once

#include "daemon/producer.h"

/* For a dead producer that is about to be retired. Does nothing unless a session wants to know. */
void autopsy_start(struct producer *producer);
/* Looks again at those that were undecided. With `insist`, decides them. */
void autopsies_advance(struct daemon *daemon, bool insist);
