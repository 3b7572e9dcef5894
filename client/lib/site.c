#include "client/lib/site.h"

#include "client/lib/site_table.h"
#include "client/lib/text.h"
#include "shm/patterns.h"

static_assert((int)TRACEDD_SWITCH_OFF == SWITCH_OFF && (int)TRACEDD_SWITCH_ON == SWITCH_ON &&
		      (int)TRACEDD_KIND_ASYNC_END == RECORD_ASYNC_END &&
		      (int)TRACEDD_EXTRA_GLOBAL_FLOW_END == EXTRA_GLOBAL_FLOW_END &&
		      (int)TRACEDD_EXTRA_NAME == EXTRA_NAME,
	      "the public numbers go into the region as they are");

static const char always_off = SWITCH_OFF;

static const char *switch_of(const struct tracedd_site *site)
{
	return __atomic_load_n(&site->switch_, __ATOMIC_RELAXED);
}

static void set_switch(struct region_front *front, uint32_t index, const char *name)
{
	uint32_t generation;

	/* See reader_publish(). Category 0 is on whenever any might be, so that its loss shows. */
	do {
		const char *patterns;

		generation = atomic_load(&front->header.generation);
		patterns = front->header.patterns[generation % 2];
		atomic_store(&front->switches[index],
			     (index ? patterns_match(patterns, name) : *patterns) ? SWITCH_ON
										  : SWITCH_OFF);
	} while (atomic_load(&front->header.generation) != generation);
}

static uint32_t find_category(struct process_state *process, const char *category)
{
	struct region_front *front = process->pool.region.front;
	char name[CATEGORY_NAME_MAX + 1];
	uint32_t size = (uint32_t)(text_copy(name, category, CATEGORY_NAME_MAX) - name), index = 1;

	for (const char *known = front->categories; index < process->n_categories; index++) {
		if (strcmp(known, name) == 0)
			return index;
		known += strlen(known) + 1;
	}

	if (index < CATEGORIES_MAX && process->category_bytes + size <= CATEGORY_BYTES) {
		memcpy(front->categories + process->category_bytes, name, size);
		process->n_categories++;
		process->category_bytes += size;
		atomic_store(&front->header.category_bytes, process->category_bytes);
	} else {
		index = 0;
	}
	set_switch(front, index, name);
	return index;
}

/* Under the lock. */
static void find_switch(struct process_state *process, struct tracedd_site *site)
{
	const char *found = &always_off;

	if (process_attach(process)) {
		uint32_t index = find_category(process, site->category_);

		found = (const char *)&process->pool.region.front->switches[index];
	}
	/* Release, so that who follows the pointer finds the switch set. */
	__atomic_store_n(&site->switch_, found, __ATOMIC_RELEASE);
}

int tracedd_site_enabled(struct tracedd_site *site)
{
	struct process_guard guard;

	if (!site)
		return false;

	if (TRACEDD_SWITCH_(site) == SWITCH_ASK && process_lock(&guard)) {
		find_switch(guard.process, site);
		process_unlock(&guard);
	}
	return TRACEDD_SWITCH_(site) == SWITCH_ON;
}

const volatile char *tracedd_site_switch(struct tracedd_site *site)
{
	(void)tracedd_site_enabled(site);
	return site ? switch_of(site) : &always_off;
}

static uintptr_t switch_index(const struct process_state *process, const struct tracedd_site *site)
{
	return (uintptr_t)switch_of(site) - (uintptr_t)process->pool.region.front->switches;
}

bool site_is_in_region(const struct process_state *process, const struct tracedd_site *site)
{
	return process && process->attached && switch_index(process, site) < CATEGORIES_MAX;
}

uint16_t site_category(const struct process_state *process, const struct tracedd_site *site)
{
	return site_is_in_region(process, site) ? (uint16_t)switch_index(process, site) : 0;
}

uint32_t site_tag(const struct process_state *process, const struct tracedd_site *site)
{
	uint64_t id = site_id(site);

	return site_generation(id) == process->generation ? (uint32_t)id : site->kind_;
}

uint32_t site_register(struct process_state *process, struct tracedd_site *site,
		       const struct tracedd_extra *extras, size_t count)
{
	struct process_guard guard;

	if (site_generation(site_id(site)) == process->generation)
		return (uint32_t)site_id(site);
	/* A site that will never get an id must not take the lock at every event. */
	if (switch_of(site) == (const char *)process->pool.region.front->switches ||
	    (atomic_load(&process->sites_full) && TRACEDD_SWITCH_(site) != SWITCH_ASK) ||
	    !process_lock(&guard))
		return site->kind_;

	/* If a signal handler has forked since the call began, `process` may be the parent's. */
	if (guard.process == process && site_generation(site_id(site)) != process->generation) {
		uint16_t category;
		uint32_t tag;

		if (TRACEDD_SWITCH_(site) == SWITCH_ASK)
			find_switch(process, site);
		category = site_category(process, site);
		tag = category ? site_table_add(process, site, category, extras, count) : 0;
		/* Release: a thread that uses the id publishes records after the entry's size. */
		if (tag)
			__atomic_store_n(&site->id_, (uint64_t)process->generation << 32 | tag,
					 __ATOMIC_RELEASE);
	}
	process_unlock(&guard);
	return site_tag(process, site);
}
