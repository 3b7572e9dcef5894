/* Every lifetime that `tracectl heap` shows, against brute force, however the trace was made. */
#include <stdlib.h>

#include "tests/support/puppet.h"

enum {
	HEAPS_MAX = 4,
	OBJECTS_MAX = 200000
};

struct truth {
	long last_reachable, freed;
};

struct verdict {
	long objects; /* in truth */
	long listed, exact, preexisting;
	long exact_since_announced, listed_since_announced;
	const char *err;
};

static long field_at(char **fields, unsigned index)
{
	return *fields[index] ? strtol(fields[index], nullptr, 10) : -1;
}

static struct truth *read_truth(struct verdict *verdict)
{
	struct truth *truth = kept(g_new0(struct truth, (size_t)HEAPS_MAX * OBJECTS_MAX));

	for (char **line = lines_of(read_file("truth.csv", nullptr)); *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ",", -1);

		truth[field_at(fields, 0) * OBJECTS_MAX + field_at(fields, 1)] =
			(struct truth){ field_at(fields, 2), field_at(fields, 3) };
		verdict->objects++;
	}
	return truth;
}

/*
 * Allocations that were not recorded shift the numbers, but an object's size is its true one.
 * `cut` says that the program went on after the trace's end.
 */
static void judge_row(const char *line, const struct truth *all, long exact_from, bool cut,
		      struct verdict *verdict)
{
	g_auto(GStrv) fields = g_strsplit(line, ",", -1);
	long object = field_at(fields, 0), size = field_at(fields, 2);
	long last = field_at(fields, 3), freed = field_at(fields, 4), shift = size - object;
	struct truth truth = all[field_at(fields, 8) * OBJECTS_MAX + size];
	bool is_right = true;

	verdict->preexisting += object < 0;
	verdict->listed += object > 0;
	verdict->exact += object > 0 && last >= 0;
	verdict->listed_since_announced += object >= exact_from;
	verdict->exact_since_announced += object >= exact_from && last >= 0;

	if (last >= 0 && freed >= 0)
		is_right &= freed - last == truth.freed - truth.last_reachable &&
			    field_at(fields, 6) <= field_at(fields, 7);
	if (object > 0 && freed >= 0)
		is_right &= freed + shift == truth.freed;
	if (object > 0 && last >= 0)
		is_right &= (last + shift == truth.last_reachable ||
			     (cut && freed < 0 && last + shift < truth.last_reachable)) &&
			    field_at(fields, 5) <= field_at(fields, 6);
	if (!is_right)
		ck_abort_msg("%s, but it was last reachable at %ld and freed at %ld", line,
			     truth.last_reachable, truth.freed);
}

static struct verdict judge(const char *files, bool cut)
{
	struct verdict verdict = {};
	const struct truth *truth = read_truth(&verdict);
	struct result result = shell_ok("tracectl heap --objects --csv %s", files);
	const char *notice = strstr(result.err, "exact from allocation ");
	long exact_from =
		notice ? strtol(notice + strlen("exact from allocation "), nullptr, 10) : 1;
	char **lines = lines_of(result.out);

	ck_assert_str_eq(*lines, "object,class,size,last_reachable,freed,allocated_ns,"
				 "last_reachable_ns,freed_ns,heap,pid");
	while (*++lines)
		judge_row(*lines, truth, exact_from, cut, &verdict);
	verdict.err = result.err;
	return verdict;
}

static void assert_all_exact(const char *files)
{
	struct verdict verdict = judge(files, false);

	ck_assert_int_gt(verdict.objects, 500);
	ck_assert_int_eq(verdict.exact, verdict.objects);
	ck_assert_int_eq(verdict.listed, verdict.objects);
	ck_assert_int_eq(verdict.preexisting, 0);
	ck_assert_str_eq(verdict.err, "");
}

/* Returns how many objects are known only from an announcement. */
static long assert_exact_again(const char *files)
{
	struct verdict verdict = judge(files, false);

	assert_contains(verdict.err, "exact from allocation ");
	ck_assert_int_gt(verdict.listed_since_announced, 100);
	ck_assert_int_eq(verdict.exact_since_announced, verdict.listed_since_announced);
	return verdict.preexisting;
}

TEST_REPEAT(every_death_time_matches_brute_force, 4)
{
	shell_ok("echo 80000 | tracectl record -o out.pftrace random_heap %d 1 1", _i);
	assert_all_exact("out.pftrace");
}

TEST(threads_and_heaps_keep_their_order_also_when_converted)
{
	shell_ok("echo 60000 | tracectl record -z -o out.pftrace random_heap 7 4 3");
	assert_all_exact("out.pftrace");
	shell_ok("tracectl convert out.pftrace -o again.pftrace.gz");
	assert_all_exact("again.pftrace.gz");
}

TEST(reachable_bytes_match_brute_force)
{
	struct verdict verdict = {};
	const struct truth *truth;
	char **lines;

	shell_ok("echo 40000 | tracectl record -o out.pftrace random_heap 8 1 1");
	truth = read_truth(&verdict);
	lines = lines_of(shell_ok("tracectl heap --timeline --csv out.pftrace").out);
	ck_assert_uint_gt(g_strv_length(lines), 2000);
	while (*++lines) {
		g_auto(GStrv) fields = g_strsplit(*lines, ",", -1);
		long now = field_at(fields, 0), reachable = 0, occupied = 0;

		for (long size = 1; size <= now; size++) {
			reachable += truth[size].last_reachable >= now ? size : 0;
			occupied += !truth[size].freed || truth[size].freed >= now ? size : 0;
		}
		if (field_at(fields, 2) != reachable || field_at(fields, 3) != occupied)
			ck_abort_msg("%s, and not %ld of %ld", *lines, reachable, occupied);
	}
}

static void stop_and_finish(struct child *program)
{
	shell_ok("tracectl stop -o out.pftrace");
	ck_assert_int_eq(finish(program).status, 0);
}

TEST(late_start_is_exact_from_its_announcement)
{
	struct child *program;

	start_daemon("");
	program = start_child("env TRACEDD_WAIT_MS=10000 random_heap 9 2 1");
	ck_assert_str_eq(ask(program, "5000"), "epoch 0");
	shell_ok("tracectl start");
	ck_assert_str_eq(ask(program, "10000"), "epoch 1");
	stop_and_finish(program);
	ck_assert_int_gt(assert_exact_again("out.pftrace"), 0);
}

TEST(another_session_changes_no_lifetime)
{
	struct child *program;

	start_daemon("");
	shell_ok("tracectl start");
	program = start_child("env TRACEDD_WAIT_MS=10000 random_heap 10 1 1");
	ck_assert_str_eq(ask(program, "5000"), "epoch 1");
	shell_ok("tracectl start -s other");
	ck_assert_str_eq(ask(program, "5000"), "epoch 2");
	stop_and_finish(program);
	assert_all_exact("out.pftrace");
}

TEST(switching_the_category_off_is_a_gap)
{
	struct child *program;

	start_daemon("");
	shell_ok("tracectl start");
	program = start_child("env TRACEDD_WAIT_MS=10000 random_heap 11 1 1");
	ask(program, "5000");
	shell_ok("tracectl set -c '*,-heap'");
	ask(program, "200");
	shell_ok("tracectl set -c '*'");
	ask(program, "5000");
	stop_and_finish(program);
	ck_assert_int_gt(assert_exact_again("out.pftrace"), 0);
}

TEST(loss_shows_no_wrong_lifetime_and_is_made_good)
{
	struct child *daemon = start_daemon(""), *program;

	shell_ok("tracectl start");
	program = start_child("env TRACEDD_WAIT_MS=10000 TRACEDD_BUFFER=512K random_heap 12 1 1");
	ask(program, "1000");
	freeze(daemon);
	ask(program, "20000");
	thaw(daemon);
	for (int i = 0; i < 3; i++) {
		settle();
		ask(program, "2000");
	}
	stop_and_finish(program);
	assert_contains(judge("out.pftrace", false).err, "events were lost");
	ck_assert_int_gt(assert_exact_again("out.pftrace"), 0);
}

TEST(ring_holds_an_announcement_after_it_wraps)
{
	struct child *program;

	start_daemon("");
	shell_ok("tracectl start -b 1M");
	program = start_child("env TRACEDD_WAIT_MS=10000 random_heap 13 1 1");
	for (int i = 0; i < 20; i++) {
		ask(program, "2000");
		settle();
	}
	stop_and_finish(program);
	/* All that is alive at the first announcement may have been allocated within the ring. */
	assert_exact_again("out.pftrace");
}

TEST(rotated_files_are_exact_together_and_never_wrong_alone)
{
	shell_ok("echo 100000 | tracectl record --rotate 256K -o series random_heap 14 1 1");
	assert_all_exact("series/*");
	ck_assert_int_gt(judge("$(ls series/* | sed -n 2p)", true).exact, 100);
}
