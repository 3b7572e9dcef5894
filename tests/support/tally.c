#include "tests/support/tally.h"

#include "tests/support/daemon.h"

void tally_add(struct tally *tally, const char *path)
{
	size_t size;
	const struct tally *threads = (const void *)read_file(path, &size);

	for (size_t i = 0; i < size / sizeof(*threads); i++) {
		tally->started += threads[i].started;
		tally->finished += threads[i].finished;
	}
}

uint64_t summary_total(const char *summary)
{
	return summary_count(summary, "events") + summary_count(summary, "lost") +
	       summary_count(summary, "overwritten");
}
