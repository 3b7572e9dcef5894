/*
 * Steps from a function to its caller, with or without frame pointers.
 *
 * libunwind reads the unwind tables, but only once for each return address. What it does there is
 * kept as a rule of one word, so that from then on a step costs one look-up and two loads.
 */
#pragma once

#include "client/preload/module.h"
#include "client/preload/table.h"

struct frame {
	uintptr_t pc; /* a return address */
	uintptr_t sp, fp;
};

/* The caller of the function that uses this. */
#define CALLER_FRAME()                                                                             \
	((struct frame){ (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
			 *(const uintptr_t *)__builtin_frame_address(0) })

enum {
	RULE_KNOWN = 1,
	RULE_LAST = 2,      /* there is no caller, or no way to find it */
	RULE_FROM_FP = 4,   /* the anchor counts from fp, not from sp */
	RULE_SAVES_FP = 8,  /* otherwise the caller's fp is this one */
	RULE_REALIGNS = 16, /* sp is stored at the anchor, and pc counts from there */
	RULE_SIGNAL = 32,   /* sp is stored at the anchor, and pc is not a return address */
};

enum {
	ANCHOR_BIAS = 1024,
	ANCHOR_MASK = (1 << 26) - 1,
};

/* The anchor is the caller's sp, unless a flag says otherwise. */
union rule {
	uint64_t word;
	struct {
		uint32_t anchor : 26; /* in bytes, plus ANCHOR_BIAS */
		uint32_t flags : 6;
		int16_t pc, fp; /* in words from the anchor */
	};
};

[[gnu::visibility("hidden")]] extern struct table unwind_rules;

/* Before any other thread exists. */
void unwind_start(void);
/* Only one thread at a time may be in these. */
union rule unwind_learn(uintptr_t pc);
void unwind_forget(void);

/* Its word is 0 if the rule has yet to be learnt. */
static inline union rule unwind_rule(uintptr_t pc)
{
	return (union rule){ table_find(&unwind_rules, pc) };
}

/* Returns false at the end of the stack. */
static inline bool unwind_step(struct frame *frame, union rule rule)
{
	const uintptr_t frame_max = 256 << 20;
	uintptr_t sp =
		(rule.flags & RULE_FROM_FP ? frame->fp : frame->sp) - ANCHOR_BIAS + rule.anchor;
	const uintptr_t *anchor = pointer_to(sp);

	/* A wrong table must not send the loads astray. */
	if (rule.flags & RULE_LAST || sp - frame->sp > frame_max)
		return false;

	if (rule.flags & RULE_SAVES_FP)
		frame->fp = anchor[rule.fp];
	if (likely(!(rule.flags & (RULE_REALIGNS | RULE_SIGNAL)))) {
		frame->pc = anchor[rule.pc];
		frame->sp = sp;
	} else {
		frame->sp = *anchor;
		frame->pc = rule.flags & RULE_SIGNAL
				    ? anchor[rule.pc] + 1
				    : ((const uintptr_t *)pointer_to(*anchor))[rule.pc];
	}
	return frame->pc != 0;
}
