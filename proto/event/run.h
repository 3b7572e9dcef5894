/*
 * A run: records of one thread as they lie in a chunk, which nesting has found to need no change.
 * They are begins, ends, instants and counters on the thread's own track, with no flags, run-time
 * names or heap records. Their times never go back.
 */
#pragma once

#include "proto/event/chunk.h"
#include "proto/event/event.h"

struct run {
	struct thread *thread;
	const uint8_t *start, *end;
	uint64_t base; /* as in struct cursor */
	uint64_t context, group;
};

/* Returns where the next record starts. An end has its own site, and nothing of its begin. */
static inline const uint8_t *run_read(const struct run *run, const uint8_t *at, struct event *ret)
{
	static const uint8_t kinds[] = { [RECORD_BEGIN] = EVENT_BEGIN,
					 [RECORD_END] = EVENT_END,
					 [RECORD_INSTANT] = EVENT_INSTANT,
					 [RECORD_COUNTER] = EVENT_COUNTER };
	uint32_t tag = load32(at + 4);

	*ret = (struct event){
		.time = run->base + load32(at),
		.thread = run->thread,
		.site = process_site(run->thread->process, tag >> TAG_SITE_SHIFT),
		.context = run->context,
		.group = run->group,
		.extras = tag & TAG_PAYLOAD ? at + RECORD_PAYLOAD_HEAD : nullptr,
		.extras_size = tag & TAG_PAYLOAD ? load16(at + RECORD_HEAD) : 0,
		.kind = kinds[tag & TAG_KIND],
	};
	return record_end(at, tag);
}
