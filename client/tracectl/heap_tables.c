#include "client/tracectl/heap_tables.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/tracectl/phrase.h"
#include "client/tracectl/table.h"
#include "proto/text/terminal.h"

enum {
	SUMMARY_ROWS = 10,         /* of collections and of points, unless all are asked for */
	OBJECTS_PER_TABLE = 10000, /* a table is in memory until its columns are known */
};

char *heap_title(const struct census *census)
{
	return g_strdup_printf("heap %s of %s[%d]", heap_name(census), census->process_name,
			       census->pid);
}

static void print_table(struct table *table)
{
	g_autoptr(GString) out = g_string_new("\n");

	table_finish(table, out);
	fputs(out->str, stdout);
}

static void add_count(struct table *table, bool known, uint64_t count)
{
	table_add_text(table, known ? phrase_count(count).text : "-");
}

static void add_size(struct table *table, bool known, uint64_t bytes)
{
	table_add_text(table, known ? phrase_size(bytes).text : "-");
}

static void add_class_name(struct table *table, const struct heap_class *class)
{
	g_autofree char *name = heap_class_name(class);

	table_add_text(table, name);
}

static void print_classes(const struct census *census)
{
	g_autoptr(GPtrArray) classes = census_classes_by_bytes(census);
	struct table *table = table_new(
		"lrrrrrrrrr", "CLASS\tALLOCS\tBYTES\tLIVE\tPEAK\tP50\tP90\tP99\tPROMOTED\tDRAG");

	for (unsigned i = 0; i < classes->len; i++) {
		const struct heap_class *class = classes->pdata[i];

		add_class_name(table, class);
		add_count(table, true, class->allocations);
		add_size(table, true, class->bytes);
		add_size(table, true, class->live_bytes);
		add_size(table, true, class->peak_bytes);
		for (size_t p = 0; p < G_N_ELEMENTS(lifetime_percents); p++)
			add_count(table, class->lifetimes.count > 0,
				  lifetime_percentile(&class->lifetimes, lifetime_percents[p]));
		table_add_text(table,
			       class->allocations
				       ? phrase_share(class->promoted, class->allocations).text
				       : "-");
		table_add(table, "%.3g", class->drag);
	}
	print_table(table);
	puts("P50 to P99: lifetimes, in allocations. DRAG: bytes x allocations from unreachable to "
	     "freed.");
}

/* Whether row `index` of `count` is among `most` that are spread evenly and end with the last. */
static bool is_picked(uint64_t index, uint64_t count, uint64_t most)
{
	return count <= most || (index + 1) * most / count != index * most / count;
}

static void print_collections(const struct census *census, unsigned most)
{
	struct table *table = table_new(
		"rlrrrrrr", "N\tCOLLECTION\tALLOCATION\tPAUSE\tBEFORE\tFREED\tYIELD\tPROMOTED");
	unsigned count = census->collections->len;
	uint64_t paused = 0, longest = 0;

	for (unsigned i = 0; i < count; i++) {
		const struct collection *one =
			&g_array_index(census->collections, struct collection, i);
		uint64_t pause = one->end_ns ? one->end_ns - one->start_ns : 0;

		paused += one->outer ? 0 : pause;
		longest = MAX(longest, pause);
		if (!is_picked(i, count, most))
			continue;
		add_count(table, true, i + 1);
		table_add_text(table, one->name);
		add_count(table, true, one->allocation);
		table_add_text(table, one->end_ns ? phrase_time((double)pause).text : "-");
		add_size(table, one->is_known, one->bytes_before);
		add_size(table, one->is_known, one->freed_bytes);
		table_add_text(table,
			       one->is_known && one->bytes_before
				       ? phrase_share(one->freed_bytes, one->bytes_before).text
				       : "-");
		add_size(table, one->is_known, one->promoted_bytes);
	}
	print_table(table);
	printf("Collections: %u, which paused for %s in all and %s at most.%s\n", count,
	       phrase_time((double)paused).text, phrase_time((double)longest).text,
	       count > most ? " --collections lists each." : "");
}

static void print_curve(const struct census *census, unsigned most)
{
	struct table *table = table_new("rrrrr", "ALLOCATION\tTIME\tREACHABLE\tOCCUPIED\tSHARE");
	const struct curve_point *peak = census_peak(census);
	const GArray *points = census->curve.points;

	for (unsigned i = 0; i < points->len; i++) {
		const struct curve_point *point = &g_array_index(points, struct curve_point, i);

		if (!is_picked(i, points->len, most) && point != peak)
			continue;
		add_count(table, true, point->moment.allocation);
		add_count(table, true, point->moment.ns);
		add_size(table, true, point->reachable);
		add_size(table, true, point->occupied);
		table_add_text(table, phrase_share(point->reachable, point->occupied).text);
	}
	print_table(table);
	printf("Peaks: %s reachable, at allocation %" PRIu64 "; %s occupied.%s\n",
	       phrase_size(peak->reachable).text, peak->moment.allocation,
	       phrase_size(census->peak_occupied).text,
	       points->len > most ? " --timeline lists more." : "");
}

static void print_objects(const struct census *census)
{
	const struct lifetime *all = (const struct lifetime *)(void *)census->lifetimes->data;

	for (size_t i = 0, count = census->lifetimes->len; i < count;) {
		bool numbered = all[i].number > 0;
		g_autofree char *headings = g_strconcat(
			numbered ? "OBJECT" : "PREEXISTING",
			"\tCLASS\tSIZE\tLAST_REACHABLE\tFREED\tLAST_REACHABLE_NS\tFREED_NS",
			nullptr);
		struct table *table = table_new("rlrrrrr", headings);

		for (size_t end = MIN(count, i + OBJECTS_PER_TABLE);
		     i < end && (all[i].number > 0) == numbered; i++) {
			add_count(table, numbered, all[i].number);
			add_class_name(table, census_class(census, all[i].class_index));
			add_count(table, true, all[i].size);
			add_count(table, all[i].is_exact, all[i].last_reachable.allocation);
			add_count(table, all[i].is_freed, all[i].freed.allocation);
			add_count(table, all[i].is_exact, all[i].last_reachable.ns);
			add_count(table, all[i].is_freed, all[i].freed.ns);
		}
		print_table(table);
	}
}

static void print_heap(const struct arguments *arguments, const struct census *census)
{
	g_autofree char *title = heap_title(census), *safe_title = terminal_escape(title);
	bool all = !(arguments->given & HEAP_TABLE_OPTIONS);

	printf("%s: %" PRIu64 " allocations, %s live at the end\n", safe_title,
	       census->merlin.now.allocation, phrase_size(census->occupied).text);
	if (all)
		print_classes(census);
	if (census->collections->len > 0 && (all || GIVEN(arguments, COLLECTIONS)))
		print_collections(census, all ? SUMMARY_ROWS : UINT_MAX);
	if (census->curve.points->len > 0 && (all || GIVEN(arguments, TIMELINE)))
		print_curve(census, all ? SUMMARY_ROWS : UINT_MAX);
	if (GIVEN(arguments, OBJECTS))
		print_objects(census);
}

void heap_print_tables(const struct arguments *arguments, const struct collected *collected)
{
	for (size_t i = 0; i < collected_count(collected); i++) {
		if (i > 0)
			putchar('\n');
		print_heap(arguments, collected_census(collected, i));
	}
}
