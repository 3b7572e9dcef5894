#include "proto/event/filter.h"

#include <fnmatch.h>

#include "proto/event/chunk.h"
#include "shm/patterns.h"

bool filter_wants_process(const struct filter *filter, const struct process *process)
{
	return (!filter->pid || process_descends_from(process, filter->pid)) &&
	       (!filter->process_glob || fnmatch(filter->process_glob, process->name, 0) == 0);
}

void selection_free(struct selection *selection)
{
	if (selection->on)
		g_byte_array_unref(selection->on);
	*selection = (struct selection){ nullptr, 0 };
}

void selection_update(struct selection *selection, const struct process *process,
		      const char *patterns)
{
	if (!selection->on)
		selection->on = g_byte_array_new();

	for (uint32_t index = selection->on->len; index < process->categories->len; index++) {
		/* Index 0 stands for unknown categories, whose loss concerns everybody. */
		uint8_t on = index == 0 || !patterns ||
			     patterns_match(patterns, process_category(process, index)->name);

		g_byte_array_append(selection->on, &on, 1);
		selection->off_bits |= on ? 0 : category_bit(index);
	}
}

void selection_narrow_gap(const struct selection *selection, struct gap *gap)
{
	uint8_t n_counts = 0, n_spans = 0;

	for (unsigned i = 0; i < gap->n_counts; i++)
		if (selection_has(selection, (uint16_t)gap->counts[i]))
			gap->counts[n_counts++] = gap->counts[i];
	for (unsigned i = 0; i < gap->n_spans; i++)
		if (selection_has(selection, gap->spans[i].category))
			gap->spans[n_spans++] = gap->spans[i];

	gap->n_counts = n_counts;
	gap->n_spans = n_spans;
}
