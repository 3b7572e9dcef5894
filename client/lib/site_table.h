/* The strings of the sites that have emitted, as the daemon reads them from the region. */
#pragma once

#include <tracedd.h>

#include "client/lib/process.h"

/*
 * Under the lock. Returns the tag of the site's records, or 0 if the table is full. The keys of
 * `extras` are stored with the site, under the ids that follow its own.
 */
uint32_t site_table_add(struct process_state *process, const struct tracedd_site *site,
			uint16_t category, const struct tracedd_extra *extras, size_t count);
