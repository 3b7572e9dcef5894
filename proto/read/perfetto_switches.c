/* Gives the context switches in tracedd's files back as the thread states that they were. */
#include "proto/perfetto/switches.h"
#include "proto/read/perfetto.h"

static enum state_kind kind_of_switch(struct perfetto_decoder *perfetto, struct text message)
{
	enum state_kind kind = STATE_RUNNING;
	struct wire_field field;

	PERFETTO_FOREACH(&field, message) {
		if (field.tag == SWITCH_PREV_STATE)
			kind = field.value == PREV_STATE_SLEEPING    ? STATE_SLEEPING
			       : field.value == PREV_STATE_PREEMPTED ? STATE_PREEMPTED
								     : STATE_UNKNOWN;
	}
	return kind;
}

bool perfetto_take_switches(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			    struct text bundle)
{
	struct text last = { nullptr, 0 }, sched_switch = last;
	const struct perfetto_track *track;
	uint64_t cpu = 0, time = UINT64_MAX;
	struct wire_field field;
	struct item item;

	PERFETTO_FOREACH(&field, bundle) {
		if (field.tag == BUNDLE_CPU)
			cpu = field.value;
		else if (field.tag == BUNDLE_EVENT)
			last = field.text;
	}
	/* The mark of a loss, which an instant tells too. */
	if (!last.bytes)
		return true;

	PERFETTO_FOREACH(&field, last) {
		if (field.tag == FTRACE_TIMESTAMP)
			time = field.value;
		else if (field.tag == FTRACE_SWITCH)
			sched_switch = field.text;
	}
	track = perfetto_find_track(perfetto, sequence->default_track);
	if (!sched_switch.bytes || !track || !track->is_thread || cpu >= STATE_CPUS_MAX ||
	    time > ITEM_TIME_MAX)
		return false;

	item = (struct item){ .event =
				      state_event(track->thread, time,
						  state_make(kind_of_switch(perfetto, sched_switch),
							     (unsigned)cpu)) };
	stage_pass(perfetto->decoder.setup.next, &item);
	return true;
}
