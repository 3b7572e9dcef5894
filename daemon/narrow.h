/* Leaves out of a chunk what a session does not want: categories, times, short spans, arguments. */
#pragma once

#include "daemon/intake.h"

bool narrow_keeps_all(const struct subscription *subscription, const struct chunk *chunk);
/* Puts the rest into `packer`, and flushes it. */
void narrow_chunk(const struct subscription *subscription, const struct chunk *chunk,
		  struct packer *packer);
