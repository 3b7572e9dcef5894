#include "proto/stats/compare.h"

#include <math.h>

struct entry {
	const struct row *row;
	bool is_new;
};

static int compare_names(const struct row *a, const struct row *b, unsigned grouping)
{
	const struct group *left = a->group, *right = b->group;
	int order = ORDER(left->context, right->context);

	if (order == 0 && grouping & GROUP_BY_PROCESS)
		order = strcmp(left->thread->process->name, right->thread->process->name);
	if (order == 0 && grouping & GROUP_BY_THREAD)
		order = strcmp(left->thread->name, right->thread->name);
	return order ? order : span_name_compare(a->name, b->name);
}

static int compare_entries(const void *a, const void *b, void *grouping)
{
	return compare_names(((const struct entry *)a)->row, ((const struct entry *)b)->row,
			     *(unsigned *)grouping);
}

static void add_entries(GArray *entries, const struct profile *profile, bool is_new)
{
	g_autoptr(GPtrArray) rows = profile_rows(profile);

	for (unsigned i = 0; i < rows->len; i++)
		g_array_append_vals(entries, &(struct entry){ rows->pdata[i], is_new }, 1);
}

static void add_to_change(struct change *change, const struct entry *entry)
{
	struct side *side = entry->is_new ? &change->new : &change->old;

	side->count += entry->row->count;
	side->total_ns += entry->row->total_ns;
	side->self_ns += entry->row->self_ns;
	if (entry->row->splits)
		split_add(&side->split, &entry->row->splits->total);
	change->by_self_time |= !row_is_timed(entry->row);
}

static uint64_t measured_ns(const struct change *change, const struct side *side)
{
	return change->by_self_time ? side->self_ns : side->total_ns;
}

double change_mean(const struct change *change, const struct side *side)
{
	return (double)measured_ns(change, side) / (double)side->count;
}

static double percent_of(const struct change *change)
{
	/* With a single division, exactly 10% comes out as 10 and is not above it. */
	long double old = (long double)measured_ns(change, &change->old) * change->new.count;
	long double new = (long double)measured_ns(change, &change->new) * change->old.count;

	if (change->old.count == 0 || change->new.count == 0)
		return change->old.count > 0 ? INFINITY : -INFINITY;
	if (old == 0)
		return new > 0 ? INFINITY : 0;
	return (double)((new - old) * 100 / old);
}

static int most_grown_first(const void *a, const void *b)
{
	return ORDER(((const struct change *)b)->percent, ((const struct change *)a)->percent);
}

GArray *profiles_compare(const struct profile *old, const struct profile *new, unsigned grouping)
{
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct entry));
	GArray *changes = g_array_new(false, true, sizeof(struct change));
	struct change *change = nullptr;

	add_entries(entries, old, false);
	add_entries(entries, new, true);
	g_array_sort_with_data(entries, compare_entries, &grouping);

	for (unsigned i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);

		if (!change || compare_names(change->row, entry->row, grouping) != 0) {
			g_array_set_size(changes, changes->len + 1);
			change = &g_array_index(changes, struct change, changes->len - 1);
			change->row = entry->row;
		}
		add_to_change(change, entry);
		change->percent = percent_of(change);
	}

	/* The sort is stable, so equals stay in the order of their names. */
	g_array_sort(changes, most_grown_first);
	return changes;
}
