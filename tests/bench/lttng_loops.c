/* An empty span in LTTng-UST: two tracepoints without fields. */

/* Inlines its read-side locks, which is LTTng at its fastest, but misleads the analyser. */
#ifndef __clang_analyzer__
#define _LGPL_SOURCE
#endif
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/lttng_events.h"

#include "tests/bench/loops.h"

static void span(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		lttng_ust_tracepoint(bench, begin);
		lttng_ust_tracepoint(bench, end);
	}
}

const struct loop loops[] = { { "span", span }, { 0 } };
