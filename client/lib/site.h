/*
 * Tells the region about call sites, in two steps. When a site is first reached, it is pointed at
 * its category's switch. When it first emits, its strings are copied and it gets an id.
 */
#pragma once

#include <tracedd.h>

#include "client/lib/process.h"

/* tracedd_site.id_ holds the region's generation above the tag of the site's records. */
static inline uint64_t site_id(const struct tracedd_site *site)
{
	return __atomic_load_n(&site->id_, __ATOMIC_ACQUIRE);
}

static inline uint32_t site_generation(uint64_t id)
{
	return (uint32_t)(id >> 32);
}

static inline bool site_is_on(struct tracedd_site *site)
{
	return TRACEDD_SWITCH_(site) == TRACEDD_SWITCH_ON || tracedd_site_enabled(site);
}

/* Returns the site's tag, with 0 for the site if the table is full. See site_table_add(). */
uint32_t site_register(struct process_state *process, struct tracedd_site *site,
		       const struct tracedd_extra *extras, size_t count);
/* The same, for a site that must not be registered now. */
uint32_t site_tag(const struct process_state *process, const struct tracedd_site *site);
/* Whether its switch is in this process's region, not a parent's. `process` may be nullptr. */
bool site_is_in_region(const struct process_state *process, const struct tracedd_site *site);
/* The index of the site's category, or 0. */
uint16_t site_category(const struct process_state *process, const struct tracedd_site *site);
