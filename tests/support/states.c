#include "tests/support/states.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A total takes the spans that no other of their name encloses. */
const char split_query[] = "SELECT printf('%s,%d,%d,%d', name, sum(ns * (state = 'Running')),"
			   "  sum(ns * (state = 'R+')), sum(ns * (state = 'S'))) FROM span_state s"
			   " WHERE state != 'x' AND name NOT GLOB 'tracedd: *' AND NOT EXISTS"
			   "  (SELECT 1 FROM ancestor_slice(s.id) a WHERE a.name = s.name)"
			   " GROUP BY name ORDER BY name";

void require_switches(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = true };
	long fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	if (fd < 0 ||
	    strtol(shell_ok("cat /proc/sys/kernel/perf_event_paranoid").out, nullptr, 10) > 2)
		skip_test("the kernel refuses perf_event_open to users");
	close((int)fd);
}

struct child *start_switcher(const char *wrapper)
{
	struct child *switcher = start_child("%s switcher", wrapper);

	ask(switcher, "spin:0");
	return switcher;
}

struct span_split report_split(const char *arguments, const char *name)
{
	const char *row;
	uint64_t cells[6];

	require_tool("jq");
	row = shell_ok("tracectl report --json %s | jq -r '.[] | select(.name == \"%s\") |"
		       " .count, .total_ns, .running_ns, .preempted_ns, .sleeping_ns, .unknown_ns'",
		       arguments, name)
		      .out;
	ck_assert_msg(g_strv_length(lines_of(row)) == G_N_ELEMENTS(cells), "%s has no span '%s'",
		      arguments, name);
	for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
		cells[i] = g_ascii_strtoull(lines_of(row)[i], nullptr, 10);
	return (struct span_split){ cells[0], cells[1], cells[2], cells[3], cells[4], cells[5] };
}

const char *split_table(const char *arguments)
{
	const char *table = shell_ok("tracectl report --csv %s | sed 1d | cut -d, -f2,10-12 |"
				     " grep -v ,, | LC_ALL=C sort",
				     arguments)
				    .out;

	ck_assert_msg(*table, "no span of %s is split", arguments);
	return g_strchomp(formatted("%s", table));
}
