#include "client/preload/stacks.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>

#include "client/preload/record.h"
#include "shm/clock.h"

/* A forked child finds this zeroed: its lock is free, and its trace has no ids yet. */
static struct state {
	struct table whole; /* ids of stacks, by the hash of their return addresses */

	pthread_mutex_t lock;
	struct table known;  /* ids of stacks and modules, by what they are, wherever loaded */
	struct table loaded; /* ids of modules, by the address of their link map */
	uint64_t n_stacks, n_modules;
	bool announced;
	uintptr_t pcs[MALLOC_DEPTH_MAX];
	uint8_t record[RECORD_ROOM + MALLOC_BUILD_ID_MAX + PATH_MAX];
} * state;

/* The link maps of the modules that rules were learnt in, which a forked child inherits. */
static struct table learnt_in;

bool stacks_start(void)
{
	void *memory = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED || madvise(memory, sizeof(*state), MADV_WIPEONFORK) < 0)
		return false;

	state = memory;
	unwind_start();
	return true;
}

static uint64_t module_id(const struct link_map *map, uintptr_t address)
{
	uint8_t *tail = heap_record_put(state->record, MALLOC_MODULE, (uint64_t[]){ 0, 0 }, 2),
		*end;
	uint64_t id = table_find(&state->loaded, (uintptr_t)map), key = MALLOC_MODULE;
	struct dl_phdr_info module;
	const uint8_t *build_id = tail;
	size_t size;

	if (id || !module_find(address, &module))
		return id;

	size = module_build_id(&module, &build_id);
	size = size <= MALLOC_BUILD_ID_MAX ? size : 0;
	memmove(tail, build_id, size);
	module_path(&module, (char *)tail + size);
	end = tail + size + strlen((char *)tail + size);
	for (const uint8_t *at = tail; at < end; at++)
		key = hash_word(key, *at);

	id = table_find(&state->known, key);
	if (!id) {
		id = ++state->n_modules;
		heap_record_put(state->record, MALLOC_MODULE, (uint64_t[]){ id, size }, 2);
		record_bytes(state->record, end);
		table_add(&state->known, key, id);
	}
	table_add(&state->loaded, (uintptr_t)map, id);
	return id;
}

static uint64_t extend(uint64_t parent, uintptr_t pc)
{
	const struct link_map *map = module_map(pc - 1);
	uint64_t module = map ? module_id(map, pc - 1) : 0, offset = map ? pc - map->l_addr : pc;
	uint64_t key = hash_word(hash_word(hash_word(MALLOC_STACK, parent << 8), module), offset);
	uint64_t id = table_find(&state->known, key);

	if (!id) {
		id = ++state->n_stacks;
		RECORD(MALLOC_STACK, id, parent, module, offset);
		table_add(&state->known, key, id);
	}
	return id;
}

static union rule learn(uintptr_t pc)
{
	uintptr_t map = (uintptr_t)module_map(pc - 1);

	if (map && !table_find(&learnt_in, map))
		table_add(&learnt_in, map, true);
	return unwind_learn(pc);
}

/* Under the lock. */
static uint64_t add_stack(struct frame frame)
{
	uint64_t hash = 0, id = 0;
	size_t depth = 0;
	union rule rule;

	do {
		state->pcs[depth++] = frame.pc;
		hash = hash_word(hash, frame.pc);
		rule = unwind_rule(frame.pc);
		if (!rule.word)
			rule = learn(frame.pc);
	} while (depth < MALLOC_DEPTH_MAX && unwind_step(&frame, rule));

	while (depth > 0)
		id = extend(id, state->pcs[--depth]);
	/* After its records, which are thus earlier than any use by another thread. */
	if (!table_find(&state->whole, hash))
		table_add(&state->whole, hash, id);
	return id;
}

__attribute__((noinline)) static uint64_t identify_slowly(struct frame frame)
{
	int saved_errno = errno;
	uint64_t id = 0;

	pthread_mutex_lock(&state->lock);
	clock_fence();
	if (!state->announced)
		record_bytes(state->record, heap_record_put(state->record, MALLOC_START, NULL, 0));
	state->announced = true;
	if (frame.pc)
		id = add_stack(frame);
	pthread_mutex_unlock(&state->lock);
	errno = saved_errno;
	return id;
}

uint64_t stacks_identify(struct frame start)
{
	struct frame frame = start;
	uint64_t hash = 0, id;
	size_t depth = 0;
	union rule rule;

	do {
		hash = hash_word(hash, frame.pc);
		rule = unwind_rule(frame.pc);
		if (__builtin_expect(!rule.word, 0))
			return identify_slowly(start);
	} while (++depth < MALLOC_DEPTH_MAX && unwind_step(&frame, rule));

	id = table_find(&state->whole, hash);
	return id ? id : identify_slowly(start);
}

void stacks_announce(void)
{
	(void)identify_slowly((struct frame){ 0 });
}

void stacks_note_loader_free(const void *block)
{
	pthread_mutex_lock(&state->lock);
	if (table_find(&learnt_in, (uintptr_t)block)) {
		unwind_forget();
		table_clear(&learnt_in);
		table_clear(&state->loaded);
		table_clear(&state->whole);
	}
	pthread_mutex_unlock(&state->lock);
}
