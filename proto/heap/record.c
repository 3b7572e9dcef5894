#include "proto/heap/record.h"

void heap_send_counter(struct sink *sink, const struct event *record, uint64_t time,
		       const char *name, uint64_t value)
{
	uint8_t extras[EXTRA_WORD_SIZE + sizeof("value")];

	sink->event(
		sink,
		&(struct event){
			.time = time,
			.thread = record->thread,
			.site = record->site,
			.name = { name, strlen(name) },
			.kind = EVENT_COUNTER,
			.extras = extras,
			.extras_size = (uint32_t)(extra_put_count(extras, "value", value) - extras),
		});
}
