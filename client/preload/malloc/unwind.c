/*
 * To learn a rule, libunwind steps once from made-up registers through made-up memory, in which
 * every load gives a value that tells its address. The result then shows where each register came
 * from.
 *
 * So libunwind never reads the real stack, which it would check by writing to a pipe whose
 * descriptors the program may have closed and reused.
 */
#include "client/preload/malloc/unwind.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <sys/resource.h>

#include "shm/record.h"

#if defined(__x86_64__)
#define REGISTER_FP UNW_X86_64_RBP
#elif defined(__aarch64__)
#define REGISTER_FP UNW_AARCH64_X29
#endif

/* What a load gives. No real address is that high. */
#define LOADED (UINT64_C(1) << 60)

/* A made-up register points into a window of its own, and is known by its remainder by 8. */
enum origin {
	ORIGIN_SP,
	ORIGIN_FP,
	ORIGIN_OTHER,
	ORIGINS
};

enum {
	WINDOW_SIZE = 2048,
	SOURCE_SHIFT = 20, /* leaves room for what is added to a loaded value */
};

static struct {
	struct dl_phdr_info module;
	unw_context_t context;
	unw_cursor_t cursor;
	/* A DWARF expression loads directly, so near each register the made-up memory is real. */
	alignas(8) uint8_t windows[ORIGINS][WINDOW_SIZE + 8];
	atomic_bool running;
} probe;

static thread_local bool is_probing;
static typeof(((unw_accessors_t *)0)->access_mem) access_real_memory;

static typeof(dl_iterate_phdr) *iterate_real_modules;

struct table unwind_rules;

static unw_word_t made_up(enum origin origin)
{
	return (uintptr_t)&probe.windows[origin][WINDOW_SIZE / 2 + origin];
}

static unw_word_t load(unw_word_t address)
{
	return LOADED + (address > LOADED / 2
				 ? address
				 : (address - (uintptr_t)probe.windows) << SOURCE_SHIFT);
}

/* The address that the value was loaded from, or 0. */
static unw_word_t source_of(unw_word_t value)
{
	unw_word_t source = value > LOADED + LOADED / 2
				    ? value - LOADED
				    : (uintptr_t)probe.windows + ((value - LOADED) >> SOURCE_SHIFT);

	return load(source) == value && value >= LOADED ? source : 0;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *argument)
{
	if (!is_probing)
		return access_real_memory(space, address, value, write, argument);

	*value = address - (uintptr_t)&probe.context < sizeof(probe.context)
			 ? *(const unw_word_t *)pointer_to(address)
			 : load(address);
	return 0;
}

static void find_real_iteration(void)
{
	iterate_real_modules = dlsym(RTLD_NEXT, "dl_iterate_phdr");
}

/*
 * The real one takes the loader's lock, which may be held by a thread that waits for ours, or that
 * a fork has left behind. libunwind needs to see only one module.
 */
EXPORT int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
	if (is_probing)
		return callback(&probe.module, offsetof(struct dl_phdr_info, dlpi_adds), data);
	if (!iterate_real_modules)
		find_real_iteration();
	return iterate_real_modules(callback, data);
}

void unwind_start(void)
{
	unw_accessors_t *accessors;
	struct rlimit files;

	/* libunwind opens its pipe as it starts, unless it cannot. */
	(void)getrlimit(RLIMIT_NOFILE, &files);
	(void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, files.rlim_max });
	/* Its own cache would only add a lock, and outlive dlclose(). */
	(void)unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_NONE);
	accessors = unw_get_accessors(unw_local_addr_space);
	(void)setrlimit(RLIMIT_NOFILE, &files);

	for (enum origin origin = 0; origin < ORIGINS; origin++)
		for (unw_word_t at = made_up(origin) - WINDOW_SIZE / 2;
		     at < made_up(origin) + WINDOW_SIZE / 2; at += 8)
			store64(pointer_to(at), load(at));
	find_real_iteration();
	access_real_memory = accessors->access_mem;
	accessors->access_mem = access_memory;
}

static void make_up_registers(uintptr_t pc)
{
#if defined(__x86_64__)
	greg_t *registers = probe.context.uc_mcontext.gregs;

	for (int i = 0; i < NGREG; i++)
		registers[i] = (greg_t)made_up(ORIGIN_OTHER);
	registers[REG_RIP] = (greg_t)pc;
	registers[REG_RSP] = (greg_t)made_up(ORIGIN_SP);
	registers[REG_RBP] = (greg_t)made_up(ORIGIN_FP);
#elif defined(__aarch64__)
	for (int i = 0; i <= UNW_AARCH64_X30; i++)
		probe.context.uc_mcontext.regs[i] = made_up(ORIGIN_OTHER);
	probe.context.uc_mcontext.pc = pc;
	probe.context.uc_mcontext.sp = made_up(ORIGIN_SP);
	probe.context.uc_mcontext.regs[REGISTER_FP] = made_up(ORIGIN_FP);
#endif
}

static bool step_from(uintptr_t pc, struct frame *ret)
{
	unw_cursor_t *cursor = &probe.cursor;
	unw_proc_info_t function;

	make_up_registers(pc);
	/* Without a table libunwind would guess. */
	return module_find(pc - 1, &probe.module) &&
	       unw_get_proc_info_by_ip(unw_local_addr_space, pc - 1, &function, nullptr) == 0 &&
	       unw_init_local(cursor, &probe.context) == 0 && unw_step(cursor) > 0 &&
	       unw_get_reg(cursor, UNW_REG_IP, &ret->pc) == 0 &&
	       unw_get_reg(cursor, UNW_REG_SP, &ret->sp) == 0 &&
	       unw_get_reg(cursor, REGISTER_FP, &ret->fp) == 0;
}

/* Whether `value` was loaded from a whole number of words away from `base`, and how many. */
static bool is_stored_near(unw_word_t value, unw_word_t base, int16_t *ret)
{
	int64_t distance = (int64_t)(source_of(value) - base);

	*ret = (int16_t)(distance / 8);
	return *ret * INT64_C(8) == distance;
}

static bool describe(const struct frame *caller, union rule *rule)
{
	unw_word_t stored_at = source_of(caller->sp), anchor = stored_at ? stored_at : caller->sp;
	enum origin origin = anchor % 8;
	uint64_t offset =
		anchor - made_up(origin == ORIGIN_FP ? ORIGIN_FP : ORIGIN_SP) + ANCHOR_BIAS;

	if (origin > ORIGIN_FP || offset > ANCHOR_MASK)
		return false;
	rule->anchor = offset & ANCHOR_MASK;
	if (origin == ORIGIN_FP)
		rule->flags |= RULE_FROM_FP;

	if (caller->fp != made_up(ORIGIN_FP)) {
		rule->flags |= RULE_SAVES_FP;
		if (!is_stored_near(caller->fp, anchor, &rule->fp))
			return false;
	}

	if (is_stored_near(caller->pc, anchor, &rule->pc)) {
		if (stored_at)
			rule->flags |= RULE_SIGNAL;
		return true;
	}
	rule->flags |= RULE_REALIGNS;
	return stored_at && is_stored_near(caller->pc, caller->sp, &rule->pc);
}

union rule unwind_learn(uintptr_t pc)
{
	union rule rule = { .flags = RULE_KNOWN };
	struct frame caller;

	/* Forked in the middle of another thread's probe, which may have held libunwind's lock. */
	if (probe.running)
		return (union rule){ .flags = RULE_KNOWN | RULE_LAST };

	probe.running = true;
	is_probing = true;
	if (!step_from(pc, &caller) || !describe(&caller, &rule))
		rule.flags |= RULE_LAST;
	is_probing = false;
	probe.running = false;

	table_add(&unwind_rules, pc, rule.word);
	return rule;
}

void unwind_forget(void)
{
	table_clear(&unwind_rules);
}
