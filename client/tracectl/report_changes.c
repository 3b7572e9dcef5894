/* `tracectl report --baseline`: what changed, and whether that is allowed. */
#include <math.h>
#include <stdio.h>

#include "client/tracectl/report_group.h"
#include "client/tracectl/report_print.h"
#include "client/tracectl/report_text.h"
#include "proto/stats/compare.h"

enum {
	FAILURES_NAMED = 10
};

static bool in_both(const struct change *change)
{
	return change->old.count > 0 && change->new.count > 0;
}

static const char *status_of(const struct change *change, double limit)
{
	if (!in_both(change))
		return change->old.count > 0 ? "vanished" : "new";
	if (change->percent > limit)
		return "slower";
	return change->percent < -limit ? "faster" : "same";
}

static bool fails(const struct arguments *arguments, const struct change *change)
{
	return GIVEN(arguments, FAIL_ABOVE) && change->percent > arguments->fail_above;
}

static struct phrase phrase_mean(const struct change *change, const struct side *side)
{
	return side->count > 0 ? phrase_time(change_mean(change, side)) : (struct phrase){ "-" };
}

static struct phrase phrase_change(const struct change *change)
{
	if (!in_both(change))
		return phrase_new("%s", status_of(change, 0));
	return phrase_new("%+.*f%%", change->percent < 9999 ? 1 : 0, change->percent);
}

static bool is_split(const struct change *change, const struct side *side)
{
	return !change->by_self_time && split_known(&side->split) > 0;
}

/* How much longer a call was in that state. */
static struct phrase phrase_state_change(const struct change *change, enum state_kind kind)
{
	const struct side *old = &change->old, *new = &change->new;
	double ns;

	if (!is_split(change, old) || !is_split(change, new))
		return (struct phrase){ "-" };
	ns = (double)new->split.ns[kind] / (double)new->count -
	     (double)old->split.ns[kind] / (double)old->count;
	return phrase_new("%c%s", ns < 0 ? '-' : '+', phrase_time(fabs(ns)).text);
}

static void append_subject(GString *out, const struct change *change, unsigned grouping, int width)
{
	if (grouping) {
		g_autofree char *title = group_title(change->row->group, grouping, false);

		width -= append_fitted(out, title, WIDTH_UNLIMITED) + 2;
		g_string_append(out, ": ");
	}
	append_span_name(out, change->row->name, width);
}

static void print_table(const struct arguments *arguments, const GArray *changes, bool has_states)
{
	g_autoptr(GString) line = g_string_new(nullptr);
	int width = output_width(), digits = sizeof("CALLS") - 1;
	bool some_folded = false;

	for (unsigned i = 0; i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);

		digits = MAX(digits, digits_in(MAX(change->old.count, change->new.count)));
	}

	printf("%18s  %6s  %*s  %*s\n", "OLD", "NEW", digits, "OLD", digits, "NEW");
	printf("%10s  %6s  %6s  %*s  %*s  %sCATEGORY/NAME\n", "CHANGE", "MEAN", "MEAN", digits,
	       "CALLS", digits, "CALLS", has_states ? "  RUNNING  PREEMPTED   SLEEPING  " : "");
	for (unsigned i = 0; i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);

		g_string_printf(line, "%c %8s%c ", fails(arguments, change) ? '!' : ' ',
				phrase_change(change).text, change->by_self_time ? '*' : ' ');
		append_cell(line, phrase_mean(change, &change->old).text, TIME_WIDTH);
		append_cell(line, phrase_mean(change, &change->new).text, TIME_WIDTH);
		append_cell(line, phrase_count(change->old.count).text, digits);
		append_cell(line, phrase_count(change->new.count).text, digits);
		for (enum state_kind kind = STATE_RUNNING; has_states && kind < STATE_KINDS; kind++)
			append_cell(line, phrase_state_change(change, kind).text,
				    sizeof("PREEMPTED") - 1);
		append_subject(line, change, arguments->grouping, width - (int)line->len);
		print_line(line);
		some_folded |= change->by_self_time;
	}
	if (some_folded)
		puts("* Folded, and therefore compared by self time.");
}

static void add_decimal(struct records *records, const char *key, double value)
{
	records_number(records, key, isfinite(value) ? phrase_new("%.2f", value).text : nullptr);
}

static void print_records(const struct arguments *arguments, const GArray *changes, bool has_states)
{
	struct records records;

	records_start(&records, GIVEN(arguments, JSON));
	for (unsigned i = 0; i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);
		const struct side *old = &change->old, *new = &change->new;

		records_text(&records, "category", change->row->name->category.bytes);
		records_text(&records, "name", change->row->name->name.bytes);
		records_text(&records, "status", status_of(change, arguments->fail_above));
		add_decimal(&records, "change_percent", change->percent);
		records_text(&records, "measure", change->by_self_time ? "self" : "total");
		add_decimal(&records, "old_mean_ns", old->count ? change_mean(change, old) : NAN);
		add_decimal(&records, "new_mean_ns", new->count ? change_mean(change, new) : NAN);
		records_count(&records, "old_count", true, old->count);
		records_count(&records, "new_count", true, new->count);
		records_count(&records, "old_self_ns", true, old->self_ns);
		records_count(&records, "new_self_ns", true, new->self_ns);
		for (enum state_kind kind = STATE_RUNNING; has_states && kind < STATE_KINDS;
		     kind++) {
			records_count(&records, phrase_new("old_%s_ns", state_name(kind)).text,
				      is_split(change, old), old->split.ns[kind]);
			records_count(&records, phrase_new("new_%s_ns", state_name(kind)).text,
				      is_split(change, new), new->split.ns[kind]);
		}
		group_fields(&records, change->row->group, arguments->grouping, false);
		records_next(&records);
	}
	records_finish(&records);
}

static void say_failure(const struct arguments *arguments, const struct change *change)
{
	g_autoptr(GString) subject = g_string_new(nullptr);

	append_subject(subject, change, arguments->grouping, WIDTH_UNLIMITED);
	if (change->new.count == 0)
		say("%s vanished: only %s has it", subject->str, arguments->baseline);
	else
		say("%s got slower: from %s to %s a call, %s", subject->str,
		    phrase_mean(change, &change->old).text, phrase_mean(change, &change->new).text,
		    phrase_change(change).text);
}

static int judge(const struct arguments *arguments, const GArray *changes)
{
	unsigned failures = 0, judged = 0;

	for (unsigned i = 0; i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);

		judged += change->old.count > 0;
		if (fails(arguments, change) && ++failures <= FAILURES_NAMED)
			say_failure(arguments, change);
	}
	if (failures > 0)
		return fail(-ERANGE, "failed: %u of %u got more than %g%% slower or vanished",
			    failures, judged, arguments->fail_above);

	say("passed: 0 of %u got more than %g%% slower or vanished", judged, arguments->fail_above);
	return 0;
}

int report_changes(const struct arguments *arguments, const struct profile *old,
		   const struct profile *new, bool has_states)
{
	g_autoptr(GArray) changes = profiles_compare(old, new, arguments->grouping);

	if (GIVEN(arguments, CSV) || GIVEN(arguments, JSON))
		print_records(arguments, changes, has_states);
	else
		print_table(arguments, changes, has_states);

	/* In a log that has both outputs, the verdict comes last. */
	fflush(stdout);
	return GIVEN(arguments, FAIL_ABOVE) ? judge(arguments, changes) : 0;
}
