#include "tests/support/trace.h"

#include "tests/support/child.h"

static const char views[] =
	"CREATE TABLE argument AS SELECT s.id AS slice_id,"
	"  substr(a.key, instr(a.key, '.') + 1) AS key, a.value_type AS type,"
	"  a.display_value AS value FROM slice s JOIN args a USING (arg_set_id)"
	"  WHERE a.key GLOB 'debug.*' OR (a.key GLOB 'args.*' AND a.key NOT GLOB "
	"'args.source.*');\n"
	"CREATE INDEX argument_by_slice ON argument (slice_id, key);\n"
	"CREATE VIEW event AS SELECT s.id, s.ts, s.dur, s.depth, s.category, s.name, s.track_id,"
	"  s.parent_id, (SELECT name FROM slice WHERE id = s.parent_id) AS parent,"
	"  (SELECT name FROM track WHERE id = s.track_id) AS track,"
	"  t.name AS thread, p.name AS process, t.tid, p.pid, s.name GLOB 'tracedd: *' AS own,"
	"  iif(s.dur = -1, 'open', ifnull((SELECT key FROM argument"
	"    WHERE slice_id = s.id AND key = 'truncated'), 'whole')) AS state,"
	"  iif(s.name = 'tracedd: events lost', (SELECT value + 0 FROM argument"
	"    WHERE slice_id = s.id AND key = 'count'), 0) AS lost,"
	"  (SELECT ifnull(group_concat(key || '=' || ifnull(value, 'NULL'), ' '), '') FROM"
	"    (SELECT key, value FROM argument WHERE slice_id = s.id ORDER BY key)) AS args"
	"  FROM slice s LEFT JOIN thread_track tt ON tt.id = s.track_id"
	"  LEFT JOIN thread t ON t.utid = tt.utid LEFT JOIN process_track pt ON pt.id = s.track_id"
	"  LEFT JOIN process p ON p.upid = ifnull(t.upid, pt.upid);\n"
	"CREATE VIEW span_state AS SELECT e.id, e.name, s.state, s.cpu, s.ts,"
	"  min(e.ts + e.dur, s.ts + s.dur) - max(e.ts, s.ts) AS ns FROM slice e"
	"  JOIN thread_track k ON k.id = e.track_id JOIN thread_state s USING (utid) WHERE ns > "
	"0;\n";

/* Some versions file dropped events and unknown ids under the severity "info". */
static const char import_problems[] =
	"SELECT name || ' = ' || value FROM stats WHERE value > 0 AND (severity != 'info'"
	"  OR name GLOB '*_errors' OR name GLOB 'flow_*_without_start'"
	"  OR name IN ('tokenizer_skipped_packets', 'ftrace_packet_before_tracing_start'))"
	"  AND NOT (severity = 'data_loss'"
	"    AND EXISTS (SELECT 1 FROM slice WHERE name GLOB 'tracedd: * lost'))";

/* The shell does not escape its CSV, so an answer travels as one cell of hex digits. */
static void append_query(GString *script, const char *query)
{
	g_string_append_printf(script,
			       "SELECT (WITH answer(line) AS (%s)\n"
			       "SELECT 'x' || hex(group_concat(ifnull(line, 'NULL'), char(10)))"
			       " FROM answer) AS answer\n",
			       query);
}

static char *decode_answer(const char *cell)
{
	GString *answer = g_string_new(nullptr);

	for (const char *at = cell + strlen("\"x"); g_ascii_isxdigit(*at); at += 2)
		g_string_append_c(answer, (char)(g_ascii_xdigit_value(at[0]) * 16 +
						 g_ascii_xdigit_value(at[1])));
	return kept(g_string_free(answer, false));
}

char **query_trace_at(const char *file, int line, const char *path, const char *const *queries)
{
	char *script_path = formatted("%s/queries.sql", g_getenv("TEST_SCRATCH"));
	GPtrArray *decoded;
	GString *script;
	struct result result;
	char **answers;

	if (g_getenv("UNJUDGED"))
		cut_test_short("it ran only as far as its first query");
	require_tool("trace_processor");
	/* Only the last statement may have rows. */
	script = g_string_new(views);
	append_query(script, import_problems);
	for (; *queries; queries++)
		append_query(g_string_append(script, "UNION ALL "), *queries);
	write_file(script_path, kept(g_string_free(script, false)));

	result = assert_success_at(file, line,
				   formatted("trace_processor -q \"$TEST_SCRATCH/queries.sql\" %s",
					     (char *)kept(g_shell_quote(path))));
	decoded = g_ptr_array_new();
	for (char **row = lines_of(result.out); *row; row++)
		if (g_str_has_prefix(*row, "\"x"))
			g_ptr_array_add(decoded, decode_answer(*row));
	g_ptr_array_add(decoded, nullptr);
	answers = kept(g_ptr_array_free(decoded, false));

	if (!answers[0] || *answers[0])
		fail_at(file, line, "%s does not import cleanly:\n%s", path,
			answers[0] ? answers[0] : result.err);
	return answers + 1;
}

void assert_same_lines_at(const char *file, int line, const char *what, const char *actual,
			  const char *expected)
{
	size_t start = 0;
	unsigned number = 1;

	if (strcmp(actual, expected) == 0)
		return;
	for (size_t at = 0; actual[at] == expected[at]; at++) {
		if (actual[at] == '\n') {
			start = at + 1;
			number++;
		}
	}
	fail_at(file, line, "%s\n--- from line %u on it gives:\n%.2000s\n--- expected:\n%.2000s",
		what, number, actual + start, expected + start);
}

void assert_trace_at(const char *file, int line, const char *path, const char *const *pairs)
{
	size_t count = g_strv_length((char **)pairs) / 2;
	const char **queries = kept(g_new0(const char *, count + 1));
	char **answers;

	for (size_t i = 0; i < count; i++)
		queries[i] = pairs[2 * i];
	answers = query_trace_at(file, line, path, queries);
	for (size_t i = 0; i < count; i++)
		assert_same_lines_at(file, line, formatted("%s: %s", path, pairs[2 * i]),
				     answers[i], pairs[2 * i + 1]);
}
