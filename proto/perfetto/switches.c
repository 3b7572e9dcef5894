#include "proto/perfetto/switches.h"

enum {
	PACKET_ROOM = 128,
	PRIORITY_NORMAL = 120, /* without one, Perfetto marks a thread as real-time */
};

struct runner {
	struct thread *thread;
	uint32_t sequence_id;
	uint16_t state;
	uint64_t last;
};

struct cpu {
	struct runner *occupant;
	uint64_t last;
	bool is_used;
};

struct switch_writer {
	struct encoder *encoder;
	GPtrArray *runners; /* by the thread's index */
	GArray *cpus;
	uint64_t latest;
};

struct switch_writer *switch_writer_new(struct encoder *encoder)
{
	struct switch_writer *writer = g_new(struct switch_writer, 1);

	*writer = (struct switch_writer){ encoder, g_ptr_array_new(),
					  g_array_new(false, true, sizeof(struct cpu)), 0 };
	return writer;
}

void switch_writer_free(struct switch_writer *writer)
{
	if (!writer)
		return;

	switches_drop_process(writer, nullptr);
	g_ptr_array_unref(writer->runners);
	g_array_unref(writer->cpus);
	g_free(writer);
}

static struct cpu *cpu_at(struct switch_writer *writer, unsigned number)
{
	if (number >= writer->cpus->len)
		g_array_set_size(writer->cpus, number + 1);
	return &g_array_index(writer->cpus, struct cpu, number);
}

static uint8_t *put(uint8_t *at, unsigned field, uint64_t value)
{
	return put_varint(put_varint(at, field), value);
}

/* Either of the two may be nullptr, for the idle thread. */
static uint8_t *put_switch(uint8_t *at, uint64_t time, const struct runner *from,
			   enum state_kind left_as, const struct runner *to)
{
	static const unsigned prev_states[STATE_KINDS] = {
		[STATE_UNKNOWN] = PREV_STATE_UNKNOWN,
		[STATE_PREEMPTED] = PREV_STATE_PREEMPTED,
		[STATE_SLEEPING] = PREV_STATE_SLEEPING,
	};
	uint8_t *event = put(at, BUNDLE_EVENT, 0);
	uint8_t *fields =
		put(put(put(event, FTRACE_TIMESTAMP, time), FTRACE_PID, 0), FTRACE_SWITCH, 0);

	at = fields;
	if (from)
		at = put(put(at, SWITCH_PREV_PID, (uint32_t)from->thread->tid), SWITCH_PREV_STATE,
			 prev_states[left_as]);
	if (to)
		at = put(put(at, SWITCH_NEXT_PID, (uint32_t)to->thread->tid), SWITCH_NEXT_PRIO,
			 PRIORITY_NORMAL);
	return message_close(event, message_close(fields, at));
}

/* The runner takes a free CPU, leaves its own, or passes through any. */
static void write_packet(struct switch_writer *writer, struct runner *runner, unsigned number,
			 uint64_t time, uint16_t state)
{
	struct cpu *cpu = cpu_at(writer, number);
	struct runner *other = cpu->occupant == runner ? nullptr : cpu->occupant;
	uint8_t *packet =
		put((uint8_t *)encoder_reserve(writer->encoder, PACKET_ROOM), TRACE_PACKET, 0);
	uint8_t *bundle =
		put(put(packet, PACKET_SEQUENCE_ID, runner->sequence_id), PACKET_FTRACE, 0);
	uint8_t *at = put(bundle, BUNDLE_CPU, number);

	/* Perfetto keeps the order of equal times only within a CPU. */
	time = MAX(MAX(time, cpu->last), runner->last + 1);
	if (cpu->occupant != runner)
		at = put_switch(at, time, other, STATE_PREEMPTED, runner);
	if (state_kind(state) != STATE_RUNNING)
		at = put_switch(at, time, runner, state_kind(state), other);
	encoder_commit(writer->encoder, (char *)message_close(packet, message_close(bundle, at)));

	*cpu = (struct cpu){ state_kind(state) == STATE_RUNNING ? runner : other, time, true };
	runner->state = state;
	runner->last = time;
	if (other)
		other->last = time;
}

/* Passing through a busy CPU splits the slice of the thread that is there. */
static unsigned cpu_to_pass_through(struct switch_writer *writer, unsigned own)
{
	for (unsigned i = 0; cpu_at(writer, own)->occupant && i < writer->cpus->len; i++)
		if (cpu_at(writer, i)->is_used && !cpu_at(writer, i)->occupant)
			return i;
	return own;
}

static void change(struct switch_writer *writer, struct runner *runner, uint64_t time,
		   uint16_t state)
{
	bool was_running = state_kind(runner->state) == STATE_RUNNING;
	unsigned cpu = state_cpu(state && !was_running ? state : runner->state);

	if (state == runner->state)
		return;
	if (state_kind(state) != STATE_RUNNING) {
		write_packet(writer, runner, was_running ? cpu : cpu_to_pass_through(writer, cpu),
			     time, state);
		return;
	}

	if (was_running)
		write_packet(writer, runner, cpu, time, STATE_UNKNOWN);
	cpu = state_cpu(state);
	if (cpu_at(writer, cpu)->occupant)
		write_packet(writer, cpu_at(writer, cpu)->occupant, cpu, time, STATE_UNKNOWN);
	write_packet(writer, runner, cpu, time, state);
}

void switches_write(struct switch_writer *writer, uint32_t sequence_id, const struct event *event)
{
	struct runner **runner = (void *)table_entry(writer->runners, event->thread->index);

	if (!*runner) {
		*runner = g_new(struct runner, 1);
		**runner = (struct runner){ .thread = thread_ref(event->thread),
					    .sequence_id = sequence_id };
	}
	writer->latest = MAX(writer->latest, event->time);
	change(writer, *runner, event->time, event->state);
}

void switches_drop_thread(struct switch_writer *writer, const struct thread *thread)
{
	struct runner *runner =
		writer ? g_steal_pointer(table_entry(writer->runners, thread->index)) : nullptr;

	if (!runner)
		return;

	change(writer, runner, writer->latest, STATE_UNKNOWN);
	thread_unref(runner->thread);
	g_free(runner);
}

void switches_drop_process(struct switch_writer *writer, const struct process *process)
{
	for (unsigned i = 0; writer && i < writer->runners->len; i++) {
		const struct runner *runner = writer->runners->pdata[i];

		if (runner && (!process || runner->thread->process == process))
			switches_drop_thread(writer, runner->thread);
	}
}

void switches_write_loss(struct encoder *encoder)
{
	uint8_t *packet = put((uint8_t *)encoder_reserve(encoder, PACKET_ROOM), TRACE_PACKET, 0);
	uint8_t *bundle = put(packet, PACKET_FTRACE, 0);
	uint8_t *end = put(put(bundle, BUNDLE_CPU, 0), BUNDLE_LOST, true);

	encoder_commit(encoder, (char *)message_close(packet, message_close(bundle, end)));
}
