/* From a function's address to the call site that has its name. */
#pragma once

#include <tracedd.h>

#include "client/preload/module.h"
#include "client/preload/table.h"

/* For a function that --only does not select. */
#define SITE_LEFT_OUT ((struct tracedd_site *)pointer_to(1))

[[gnu::visibility("hidden")]] extern struct table sites_by_address;

/* Before sites_learn(). */
void sites_start(void);

/* Without the bits that alignment zeroes, neighbours get slots close by and never the same one. */
static inline uint64_t address_key(uintptr_t function)
{
	return function >> 4 | function << 60;
}

/* nullptr if it has yet to be learnt. */
static inline struct tracedd_site *sites_find(uintptr_t function)
{
	return pointer_to(table_find(&sites_by_address, address_key(function)));
}

/* Never nullptr. It needs calls_enter(), and keeps errno. */
struct tracedd_site *sites_learn(uintptr_t function);
