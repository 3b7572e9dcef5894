#include "client/preload/malloc/stacks.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "client/preload/malloc/record.h"
#include "shm/clock.h"

enum {
	GUESS_BITS = 12,
	STEPS_MAX = 1 << 19,
	/* Most stacks are rare. Keeping the steps of a sample finds those that are not. */
	SAMPLE_EVERY = 64,
};

struct step {
	uintptr_t pc; /* 0 after a stack's last */
	union rule rule;
};

union stack {
	uint64_t word;
	struct {
		uint32_t id;
		uint32_t steps; /* where they start; 0 if they are not kept */
	};
};

/* A forked child finds this zeroed: its lock is free, and its trace has no ids yet. */
static struct state {
	struct table whole; /* stacks, by the hash of their return addresses */
	/* The stack last seen from a caller at a depth. Checking it is quicker than unwinding. */
	_Atomic uint64_t guesses[1 << GUESS_BITS];

	pthread_mutex_t lock;
	struct table known;  /* ids of stacks and modules, by what they are, wherever loaded */
	struct table loaded; /* ids of modules, by the address of their link map */
	uint64_t n_stacks, n_modules;
	bool announced;
	struct module_identity module;
	uint8_t record[RECORD_ROOM + sizeof(struct module_identity)];
	uint32_t n_steps;
	struct step steps[STEPS_MAX + MALLOC_DEPTH_MAX + 2]; /* a stack's never change */
} *state;

/* The link maps of the modules that rules were learnt in, which a forked child inherits. */
static struct table learnt_in;
static thread_local unsigned met_without_steps;

bool stacks_start(void)
{
	void *memory = mmap(nullptr, sizeof(*state), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED || madvise(memory, sizeof(*state), MADV_WIPEONFORK) < 0)
		return false;

	state = memory;
	unwind_start();
	return true;
}

static uint64_t module_id(const struct link_map *map, uintptr_t address)
{
	const struct module_identity *module = &state->module;
	uint64_t id = table_find(&state->loaded, (uintptr_t)map), key;

	if (id || !module_identify(address, &state->module))
		return id;

	key = module_key(module);
	id = table_find(&state->known, key);
	if (!id) {
		uint8_t *at;

		id = ++state->n_modules;
		at = heap_record_put(state->record, MALLOC_MODULE,
				     (uint64_t[]){ id, module->build_id_size }, 2);
		at = mempcpy(at, module->build_id, module->build_id_size);
		record_bytes(state->record, mempcpy(at, module->path, strlen(module->path)));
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
static union stack add_stack(struct frame frame)
{
	struct step *steps = &state->steps[state->n_steps + 1];
	union stack stack;
	uint64_t hash = 0;
	size_t depth = 0;
	union rule rule;

	do {
		hash = hash_word(hash, frame.pc);
		rule = unwind_rule(frame.pc);
		if (!rule.word)
			rule = learn(frame.pc);
		steps[depth++] = (struct step){ frame.pc, rule };
	} while (depth < MALLOC_DEPTH_MAX && unwind_step(&frame, rule));

	stack.word = table_find(&state->whole, hash);
	if (!stack.word) {
		while (depth > 0)
			stack.id = (uint32_t)extend(stack.id, steps[--depth].pc);
	} else if (!stack.steps && state->n_steps + depth < STEPS_MAX) {
		steps[depth].pc = 0;
		stack.steps = state->n_steps + 1;
		state->n_steps += (uint32_t)depth + 1;
	}
	/* After its records, which are thus earlier than any use by another thread. */
	table_add(&state->whole, hash, stack.word);
	return stack;
}

[[gnu::noinline]] static union stack identify_slowly(const struct frame *start)
{
	int saved_errno = errno;
	union stack stack = {};

	pthread_mutex_lock(&state->lock);
	clock_fence();
	if (!state->announced)
		record_bytes(state->record,
			     heap_record_put(state->record, MALLOC_START, nullptr, 0));
	state->announced = true;
	if (start)
		stack = add_stack(*start);
	pthread_mutex_unlock(&state->lock);
	errno = saved_errno;
	return stack;
}

static union stack identify(const struct frame *start)
{
	struct frame frame = { start->pc, start->sp, start->fp };
	uint64_t hash = 0;
	size_t depth = 0;
	union stack stack;
	union rule rule;

	do {
		hash = hash_word(hash, frame.pc);
		rule = unwind_rule(frame.pc);
		if (unlikely(!rule.word))
			return identify_slowly(start);
	} while (++depth < MALLOC_DEPTH_MAX && unwind_step(&frame, rule));

	stack.word = table_find(&state->whole, hash);
	if (!stack.word || (!stack.steps && ++met_without_steps % SAMPLE_EVERY == 0))
		return identify_slowly(start);
	return stack;
}

/* Makes the steps that unwinding would, but no load has to wait for the one before it. */
static bool has_steps(const struct frame *start, const struct step *step)
{
	struct frame frame = { start->pc, start->sp, start->fp };

	for (; step->pc == frame.pc; step++)
		if (!unwind_step(&frame, step->rule))
			return step[1].pc == 0;
	return false;
}

uint64_t stacks_identify(const struct frame *start)
{
	_Atomic uint64_t *guess =
		&state->guesses[hash_word(start->pc << 8, start->sp) >> (64 - GUESS_BITS)];
	union stack stack = { atomic_load_explicit(guess, memory_order_acquire) };

	if (!has_steps(start, &state->steps[stack.steps])) {
		stack = identify(start);
		atomic_store_explicit(guess, stack.word, memory_order_release);
	}
	return stack.id;
}

void stacks_announce(void)
{
	(void)identify_slowly(nullptr);
}

void stacks_note_loader_free(const void *block)
{
	pthread_mutex_lock(&state->lock);
	if (table_find(&learnt_in, (uintptr_t)block)) {
		unwind_forget();
		table_clear(&learnt_in);
		table_clear(&state->loaded);
		table_clear(&state->whole);
		for (size_t i = 0; i < 1 << GUESS_BITS; i++)
			atomic_store_explicit(&state->guesses[i], 0, memory_order_relaxed);
	}
	pthread_mutex_unlock(&state->lock);
}
