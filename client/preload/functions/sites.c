#include "client/preload/functions/sites.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/preload/functions/arena.h"
#include "client/preload/functions/calls.h"
#include "client/preload/functions/names.h"
#include "client/preload/next.h"
#include "shm/patterns.h"

enum {
	UNNAMED_SIZE = NAME_MAX + sizeof("+0x1234567812345678"),
};

/* It outlasts an unloading, so that a plugin that comes back has the same sites. */
struct module {
	const struct function_table *names; /* may be nullptr */
	char file[NAME_MAX + 1];
};

struct table sites_by_address;

/* Each change ends with the store that publishes it, so a fork at any moment leaves all whole. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct arena arena;
static struct table loaded; /* modules, by the address of their link map */
static struct table known;  /* modules and sites, by what they are, wherever loaded */
static unsigned unloading;  /* while it is not 0, addresses may change their meaning */
static char only[PATTERNS_MAX + 1] = "all";

static void after_fork(void)
{
	(void)pthread_mutex_init(&lock, nullptr);
	unloading = 0;
}

void sites_start(void)
{
	const char *patterns = getenv(FUNCTIONS_ONLY);

	if (patterns)
		(void)snprintf(only, sizeof(only), "%s", patterns);
	names_start();
	(void)pthread_atfork(nullptr, nullptr, after_fork);
}

static const struct module *module_of(const struct link_map *map, uintptr_t address)
{
	static struct module_identity identity; /* too large for a signal stack */
	struct module *module = pointer_to(table_find(&loaded, (uintptr_t)map));
	uint64_t key;

	if (module || !module_identify(address, &identity))
		return module;

	key = module_key(&identity);
	module = pointer_to(table_find(&known, key));
	if (!module && (module = arena_allocate(&arena, sizeof(*module)))) {
		(void)snprintf(module->file, sizeof(module->file), "%s", basename(identity.path));
		module->names = names_fetch(&identity);
		table_add(&known, key, (uintptr_t)module);
	}
	if (module && !unloading)
		table_add(&loaded, (uintptr_t)map, (uintptr_t)module);
	return module;
}

static struct tracedd_site *make_site(const struct module *module, uint64_t offset)
{
	const char *name = module && module->names ? names_find(module->names, offset) : nullptr;
	char unnamed[UNNAMED_SIZE] = "";
	struct tracedd_site *site;

	if (!name)
		(void)snprintf(unnamed, sizeof(unnamed), "%s%s0x%" PRIx64,
			       module ? module->file : "", module ? "+" : "", offset);
	if (!patterns_match_name(only, name ? name : unnamed, nullptr))
		return SITE_LEFT_OUT;

	site = arena_allocate(&arena, sizeof(*site) + strlen(unnamed) + 1);
	if (!site)
		return SITE_LEFT_OUT;
	if (!name)
		name = memcpy(site + 1, unnamed, strlen(unnamed) + 1);
	*site = (struct tracedd_site){ "", 0, FUNCTION_CATEGORY, name, "", 0, TRACEDD_KIND_BEGIN };
	return site;
}

static struct tracedd_site *site_of(uintptr_t function)
{
	const struct link_map *map = module_map(function);
	const struct module *module = map ? module_of(map, function) : nullptr;
	uint64_t offset = module ? function - map->l_addr : function;
	uint64_t key = hash_word(hash_word(0, (uintptr_t)module), offset);
	struct tracedd_site *site = pointer_to(table_find(&known, key));

	if (!site) {
		site = make_site(module, offset);
		table_add(&known, key, (uintptr_t)site);
	}
	if (!unloading)
		table_add(&sites_by_address, address_key(function), (uintptr_t)site);
	return site;
}

struct tracedd_site *sites_learn(uintptr_t function)
{
	int saved_errno = errno, cancel_state;
	struct tracedd_site *site;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&lock);
	site = site_of(function);
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel_state, nullptr);
	errno = saved_errno;
	return site;
}

static void note_unloading(bool begins)
{
	if (!calls_enter())
		return;

	pthread_mutex_lock(&lock);
	if (begins) {
		unloading++;
		table_clear(&sites_by_address);
		table_clear(&loaded);
	} else if (unloading > 0) {
		unloading--;
	}
	pthread_mutex_unlock(&lock);
	calls_leave();
}

DEFINE_NEXT(dlclose)

EXPORT int dlclose(void *handle)
{
	int result;

	note_unloading(true);
	result = next_dlclose()(handle);
	note_unloading(false);
	return result;
}
