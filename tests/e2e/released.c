/*
 * Files that a release wrote must keep opening whole. Those in tests/released/VERSION/ are never
 * made again, nor are the texts beside them, which are what that release read in them.
 *
 * The events are those of the programs `everything` and `puppet`, with CPU time, a loss, a
 * truncated span and an open one. The heaps are those of `small_heap` and `malloc_cases family`.
 */
#include "tests/support/child.h"
#include "tests/support/trace.h"
#include "tests/unit/reader_rig.h"

#define FOLDER TEST_SOURCE "/tests/released/0.1.0/"

static const struct {
	const char *file, *text;
} traces[] = {
	{ "events.pftrace", "events.txt" },
	{ "events-z.pftrace", "events.txt" },
	{ "events.pftrace.gz", "events.txt" },
	{ "events.json.gz", "events-json.txt" },
};

static char *replaced(const char *text, const char *pattern, const char *by)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, nullptr);

	return kept(g_regex_replace(regex, text, -1, 0, by, 0, nullptr));
}

TEST_EACH(every_event_is_read, traces)
{
	const char *text = read_places(formatted(FOLDER "%s", traces[_i].file));

	text = replaced(replaced(text, " (?=[][!#<])|$", "\n"), "x{4000}", "x...");
	assert_same_lines(text, read_file(formatted(FOLDER "%s", traces[_i].text), nullptr));
}

/* The texts leave these out. */
TEST(arrows_categories_and_source_locations_are_read)
{
	shell_ok("tracectl convert '" FOLDER "events.pftrace' -o a && tracectl convert '" FOLDER
		 "events.json.gz' -o b && cat a b >both");
	assert_trace("both",
		     "SELECT o.name || '>' || i.name || ' ' || count(*) FROM flow"
		     " JOIN slice o ON o.id = slice_out JOIN slice i ON i.id = slice_in"
		     " GROUP BY o.name, i.name ORDER BY 1",
		     "call>serve 2\nrelay>receive 2\nsend>receive 2\nsend>relay 2",
		     "SELECT category || ' ' || extract_arg(arg_set_id, 'source.file_name') || ':' "
		     "|| extract_arg(arg_set_id, 'source.line_number') FROM slice WHERE name = "
		     "'made at run time'",
		     "plain script.js:42\nplain script.js:42");
}

TEST(heaps_have_their_figures)
{
	assert_same_lines(shell_ok("cd '" FOLDER "' && tracectl heap --csv malloc.pftrace &&"
				   " for table in '' --objects --collections --timeline; do"
				   " tracectl heap --csv $table collected.pftrace; done")
				  .out,
			  read_file(FOLDER "heaps.txt", nullptr));
}
