/* The program and its libraries as they are loaded, found without the loader's lock. */
#pragma once

#include <link.h>
#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

static inline void *pointer_to(uintptr_t address)
{
	return (void *)address;
}

/* NULL or false if no module holds the address, as with generated code. */
const struct link_map *module_map(uintptr_t address);
bool module_find(uintptr_t address, struct dl_phdr_info *ret);
bool module_is_same(uintptr_t address, uintptr_t other);
/* Returns the size of its build id, or 0. */
size_t module_build_id(const struct dl_phdr_info *module, const uint8_t **ret);
/* Its absolute path, as far as that is known. `ret` has room for PATH_MAX bytes. */
void module_path(const struct dl_phdr_info *module, char *ret);
