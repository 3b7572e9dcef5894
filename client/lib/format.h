/* The text of TRACEDD_ARGF, from tracedd_format() until the event that takes it. */
#pragma once

#include <tracedd.h>

#include "client/lib/thread.h"

/* Frees the text that tracedd_format() made for these extras. */
void format_release(struct thread_state *thread, const struct tracedd_extra *extras, size_t count);
