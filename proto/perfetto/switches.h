/*
 * Thread states as the kernel's sched_switch events, from which Perfetto makes its thread-state
 * and CPU tracks. Whatever else ran counts as the idle thread.
 *
 * Each change is one packet on its thread's sequence, whose last switch says what the state is.
 * Perfetto learns a state only as a thread leaves a CPU, so a thread that is on none passes through
 * one in no time.
 */
#pragma once

#include "proto/event/encoder.h"
#include "proto/event/state.h"
#include "proto/perfetto/wire.h"

enum {
	PACKET_FTRACE = SIZED_FIELD(1),
	BUNDLE_CPU = VARINT_FIELD(1),
	BUNDLE_EVENT = SIZED_FIELD(2),
	BUNDLE_LOST = VARINT_FIELD(3),
	FTRACE_TIMESTAMP = VARINT_FIELD(1),
	FTRACE_PID = VARINT_FIELD(2),
	FTRACE_SWITCH = SIZED_FIELD(4),
	SWITCH_PREV_PID = VARINT_FIELD(2),
	SWITCH_PREV_STATE = VARINT_FIELD(4),
	SWITCH_NEXT_PID = VARINT_FIELD(6),
	SWITCH_NEXT_PRIO = VARINT_FIELD(7),
};

/* Perfetto's "S", "x" and "R+". It has no state for unknown time, but draws nothing for "x". */
enum {
	PREV_STATE_SLEEPING = 1,
	PREV_STATE_UNKNOWN = 64,
	PREV_STATE_PREEMPTED = 2048,
};

struct switch_writer;

struct switch_writer *switch_writer_new(struct encoder *encoder);
void switch_writer_free(struct switch_writer *writer);
/* For a state event. Even if those contradict each other, the switches do not. */
void switches_write(struct switch_writer *writer, uint32_t sequence_id, const struct event *event);
/* Call these before the threads' sequences end. A nullptr `process` stands for all. */
void switches_drop_thread(struct switch_writer *writer, const struct thread *thread);
void switches_drop_process(struct switch_writer *writer, const struct process *process);
/* Raises Perfetto's data-loss notice. */
void switches_write_loss(struct encoder *encoder);
