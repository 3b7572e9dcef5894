/* The program and its libraries as they are loaded, found without the loader's lock. */
#pragma once

#include <link.h>

#include "shm/module.h"

#define EXPORT [[gnu::visibility("default")]]

static inline void *pointer_to(uintptr_t address)
{
	return (void *)address;
}

/* nullptr or false if no module holds the address, as with generated code. */
const struct link_map *module_map(uintptr_t address);
bool module_find(uintptr_t address, struct dl_phdr_info *ret);
bool module_is_same(uintptr_t address, uintptr_t other);
bool module_identify(uintptr_t address, struct module_identity *ret);
/* A hash that stands for it, wherever it is loaded. */
uint64_t module_key(const struct module_identity *module);
