/*
 * Ends the calls that are left without their exit hook: by longjmp(), or by an exception in C code
 * and in all code from clang. Both ways say to which stack pointer they go.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unwind.h>

#include "client/preload/functions/calls.h"
#include "client/preload/module.h"
#include "client/preload/next.h"

static bool stays_on_signal_stack(uintptr_t target)
{
	stack_t stack;

	return sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) &&
	       target - (uintptr_t)stack.ss_sp < stack.ss_size;
}

/* How many calls are at `target` or further out. */
static size_t depth_at(uintptr_t target)
{
	uintptr_t sp = (uintptr_t)__builtin_dwarf_cfa();
	const struct call *stack = this_calls.stack;
	size_t depth = this_calls.depth;

	/* This is a signal stack that lies higher. Its calls end where the addresses drop. */
	if (sp > target)
		while (depth > 0 && stack[depth - 1].sp >= sp)
			sp = stack[--depth].sp;

	for (; depth > 0 && stack[depth - 1].sp < target; depth--) {
		uintptr_t inner = sp;

		sp = stack[depth - 1].sp;
		/* Where the addresses drop, a handler may have interrupted, and may yet return. */
		if (sp < inner && stays_on_signal_stack(target))
			break;
	}
	return depth;
}

/* The same, without the calls that are inlined into the function at `target`. */
static size_t depth_without_inlined(size_t depth, uintptr_t target)
{
	while (depth > 1 && this_calls.stack[depth - 2].sp == target)
		depth--;
	return depth;
}

/* glibc keeps the stack pointer XORed with a secret of the process. */
static uintptr_t scrambled_sp(const struct __jmp_buf_tag *buffer)
{
#if defined(__x86_64__)
	uintptr_t word = (uintptr_t)buffer->__jmpbuf[6];

	return word >> 17 | word << 47;
#elif defined(__aarch64__)
	return buffer->__jmpbuf[13];
#else
#error "where does a jmp_buf have the stack pointer?"
#endif
}

[[gnu::noinline]] static uintptr_t callers_sp(void)
{
	__asm__ volatile("");
	return (uintptr_t)__builtin_dwarf_cfa();
}

static uintptr_t secret(void)
{
	jmp_buf here;

	(void)_setjmp(here);
	return scrambled_sp(here) ^ callers_sp();
}

static void before_jump(const struct __jmp_buf_tag *buffer)
{
	uintptr_t target = scrambled_sp(buffer) ^ secret();

	/* The handler of a fault, such as a stack overflow, may be leaving a hook. */
	(void)calls_enter();
	/* setjmp() is never in an inlined function, so all such calls came after it. */
	calls_unwind(depth_without_inlined(depth_at(target), target));
	calls_leave();
}

#define DEFINE_STAND_IN(name)                  \
	DEFINE_NEXT(name)                      \
	EXPORT void name(jmp_buf env, int val) \
	{                                      \
		before_jump(env);              \
		next_##name()(env, val);       \
		abort();                       \
	}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): _FORTIFY_SOURCE's */
[[noreturn]] void __longjmp_chk(jmp_buf env, int val);

DEFINE_STAND_IN(longjmp)
DEFINE_STAND_IN(_longjmp)
DEFINE_STAND_IN(siglongjmp)
DEFINE_STAND_IN(__longjmp_chk)

static uintptr_t read_uleb128(const uint8_t **at)
{
	uintptr_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		value |= (uintptr_t)(**at & 0x7f) << shift;
		if (!(*(*at)++ & 0x80))
			break;
	}
	return value;
}

/* Where an exception from the call before `pc` would land, by the function's own table, or 0. */
static uintptr_t landing_pad(struct _Unwind_Context *context, uintptr_t pc)
{
	const uint8_t omitted = 0xff, uleb128 = 1;
	const uint8_t *at = _Unwind_GetLanguageSpecificData(context), *end;
	uintptr_t function = _Unwind_GetRegionStart(context), size;

	if (!at || *at++ != omitted)
		return 0;
	if (*at++ != omitted)
		(void)read_uleb128(&at);
	if (*at++ != uleb128)
		return 0;

	size = read_uleb128(&at);
	for (end = at + size; at < end; (void)read_uleb128(&at)) {
		uintptr_t start = function + read_uleb128(&at), length = read_uleb128(&at);
		uintptr_t pad = read_uleb128(&at);

		if (pc - 1 - start < length)
			return pad ? function + pad : 0;
	}
	return 0;
}

/*
 * An inlined call may be inside the `try`, or around it. It is over for sure if its own beginning
 * has the same landing pad, or if it has begun again since.
 */
static bool is_over(const struct call *call, const struct call *end,
		    struct _Unwind_Context *context, uintptr_t pad)
{
	for (const struct call *later = call + 1; later < end; later++)
		if (later->pc == call->pc)
			return true;
	return landing_pad(context, call->pc) == pad;
}

static void before_landing(struct _Unwind_Context *context, uintptr_t pad)
{
	uintptr_t target = _Unwind_GetCFA(context);
	const struct call *stack = this_calls.stack;
	size_t most = depth_at(target), depth = depth_without_inlined(most, target);

	while (depth < most && !is_over(&stack[depth], &stack[most], context, pad))
		depth++;
	calls_unwind(depth);
}

DEFINE_NEXT(_Unwind_SetIP)

/* Every language's runtime calls this to enter a catch block or a frame's destructors. */
EXPORT void _Unwind_SetIP(struct _Unwind_Context *context, _Unwind_Ptr pad)
{
	if (this_calls.depth > 0 && calls_enter()) {
		before_landing(context, pad);
		calls_leave();
	}
	next__Unwind_SetIP()(context, pad);
}
