/* The tables of collected heaps as CSV or JSON. What is not known is empty, or null. */
#include "client/tracectl/heap_tables.h"
#include "client/tracectl/message.h"
#include "client/tracectl/records.h"

static void add_class_name(struct records *records, const struct heap_class *class)
{
	g_autofree char *name = heap_class_name(class);

	records_text(records, "class", name);
}

static void end_record(struct records *records, const struct census *census)
{
	records_text(records, "heap", heap_name(census));
	records_count(records, "pid", true, (uint64_t)census->pid);
	records_next(records);
}

static void add_percentiles(struct records *records, const struct histogram *lifetimes,
			    const char *unit)
{
	for (size_t i = 0; i < G_N_ELEMENTS(lifetime_percents); i++)
		records_count(
			records, phrase_new("lifetime_p%u%s", lifetime_percents[i], unit).text,
			lifetimes->count > 0, lifetime_percentile(lifetimes, lifetime_percents[i]));
}

static void print_classes(struct records *records, const struct census *census)
{
	g_autoptr(GPtrArray) classes = census_classes_by_bytes(census);

	for (unsigned i = 0; i < classes->len; i++) {
		const struct heap_class *class = classes->pdata[i];
		double share = (double)class->promoted / (double)MAX(class->allocations, 1);

		add_class_name(records, class);
		records_count(records, "allocations", true, class->allocations);
		records_count(records, "bytes", true, class->bytes);
		records_count(records, "live_bytes", true, class->live_bytes);
		records_count(records, "peak_bytes", true, class->peak_bytes);
		records_count(records, "live_objects", true, class->live_objects);
		records_count(records, "preexisting", true, class->preexisting);
		add_percentiles(records, &class->lifetimes, "");
		add_percentiles(records, &class->lifetimes_ns, "_ns");
		records_count(records, "promoted", true, class->promoted);
		records_number(records, "promoted_share", phrase_new("%.6g", share).text);
		records_number(records, "drag", phrase_new("%.0f", class->drag).text);
		records_number(records, "drag_ns", phrase_new("%.0f", class->drag_ns).text);
		records_count(records, "unknown_lifetimes", true, class->inexact);
		records_count(records, "exact_from", census->is_exact,
			      census->exact_from.allocation);
		end_record(records, census);
	}
}

static void print_collections(struct records *records, const struct census *census)
{
	for (unsigned i = 0; i < census->collections->len; i++) {
		const struct collection *one =
			&g_array_index(census->collections, struct collection, i);

		records_text(records, "name", one->name);
		records_count(records, "allocation", true, one->allocation);
		records_count(records, "start_ns", true, one->start_ns);
		records_count(records, "pause_ns", one->end_ns, one->end_ns - one->start_ns);
		records_count(records, "bytes_before", one->is_known, one->bytes_before);
		records_count(records, "freed_bytes", one->is_known, one->freed_bytes);
		records_count(records, "freed_objects", one->is_known, one->freed_objects);
		records_count(records, "copied_bytes", one->is_known, one->copied_bytes);
		records_count(records, "promoted_bytes", one->is_known, one->promoted_bytes);
		end_record(records, census);
	}
}

static void print_curve(struct records *records, const struct census *census)
{
	for (unsigned i = 0; i < census->curve.points->len; i++) {
		const struct curve_point *point =
			&g_array_index(census->curve.points, struct curve_point, i);

		records_count(records, "allocation", true, point->moment.allocation);
		records_count(records, "time_ns", true, point->moment.ns);
		records_count(records, "reachable_bytes", true, point->reachable);
		records_count(records, "occupied_bytes", true, point->occupied);
		end_record(records, census);
	}
}

static void print_objects(struct records *records, const struct census *census)
{
	for (unsigned i = 0; i < census->lifetimes->len; i++) {
		const struct lifetime *one = &g_array_index(census->lifetimes, struct lifetime, i);

		records_count(records, "object", one->number, one->number);
		add_class_name(records, census_class(census, one->class_index));
		records_count(records, "size", true, one->size);
		records_count(records, "last_reachable", one->is_exact,
			      one->last_reachable.allocation);
		records_count(records, "freed", one->is_freed, one->freed.allocation);
		records_count(records, "allocated_ns", one->number, one->born_ns);
		records_count(records, "last_reachable_ns", one->is_exact, one->last_reachable.ns);
		records_count(records, "freed_ns", one->is_freed, one->freed.ns);
		end_record(records, census);
	}
}

void heap_print_records(const struct arguments *arguments, const struct collected *collected)
{
	void (*print)(struct records *, const struct census *) =
		GIVEN(arguments, OBJECTS)       ? print_objects
		: GIVEN(arguments, COLLECTIONS) ? print_collections
		: GIVEN(arguments, TIMELINE)    ? print_curve
						: print_classes;
	struct records records;

	records_start(&records, GIVEN(arguments, JSON));
	for (size_t i = 0; i < collected_count(collected); i++)
		print(&records, collected_census(collected, i));
	records_finish(&records);
}
