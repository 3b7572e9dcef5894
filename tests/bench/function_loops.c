/* Built with -finstrument-functions, where a call is two events. It knows nothing of any tracer. */
#include <stddef.h>

#include "tests/bench/loops.h"

#define CALLED [[gnu::noinline]] static void
#define UNSEEN [[gnu::no_instrument_function]] static void

/* 256 functions: each of 64 calls one, which calls two. */
#define DEFINE_TREE(n)          \
	CALLED left_##n(void)   \
	{                       \
	}                       \
	CALLED right_##n(void)  \
	{                       \
	}                       \
	CALLED branch_##n(void) \
	{                       \
		left_##n();     \
		right_##n();    \
	}                       \
	CALLED root_##n(void)   \
	{                       \
		branch_##n();   \
	}
#define CALL_TREE(n) root_##n();

#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define SIXTEEN(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)
#define EACH_TREE(X) SIXTEEN(X, 0) SIXTEEN(X, 1) SIXTEEN(X, 2) SIXTEEN(X, 3)

EACH_TREE(DEFINE_TREE)

UNSEEN run_calls(int64_t events)
{
	for (; events > 0; events -= 512) {
		EACH_TREE(CALL_TREE)
	}
}

const struct loop loops[] = { { "calls", run_calls }, { nullptr, nullptr } };
