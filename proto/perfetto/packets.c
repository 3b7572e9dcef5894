#include "proto/perfetto/packets.h"

#include "proto/perfetto/trace.pb-c.h"
#include "proto/perfetto/wire.h"

enum {
	SEQUENCE_STATE_CLEARED = 1
};

/* Sets an optional number. */
#define SET(message, field, value) ((message).has_##field = true, (message).field = (value))

static void append(GString *out, const Perfetto__TracePacket *packet)
{
	size_t start = out->len, size = perfetto__trace_packet__get_packed_size(packet);

	g_string_set_size(out, start + 1 + varint_size(size) + size);
	perfetto__trace_packet__pack(packet,
				     put_number((uint8_t *)out->str + start, TRACE_PACKET, size));
}

static Perfetto__TracePacket packet_on(uint32_t sequence_id)
{
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;

	SET(packet, trusted_packet_sequence_id, sequence_id);
	return packet;
}

static Perfetto__ClockSnapshot__Clock reading(enum perfetto_clock id, uint64_t time)
{
	Perfetto__ClockSnapshot__Clock clock = PERFETTO__CLOCK_SNAPSHOT__CLOCK__INIT;

	clock.clock_id = id;
	clock.timestamp = time;
	clock.has_is_incremental = clock.is_incremental = id == PERFETTO_SEQUENCE_CLOCK;
	return clock;
}

static void append_origin(GString *out, struct origin origin, bool cpu_time)
{
	Perfetto__ClockSnapshot__Clock clocks[] = {
		reading(PERFETTO_BOOTTIME, origin.time),
		reading(PERFETTO_MONOTONIC_COARSE,
			origin.time), /* heap profiles are in this clock */
		reading(PERFETTO_REALTIME, origin.wall),
	};
	Perfetto__ClockSnapshot__Clock *list[] = { &clocks[0], &clocks[1], &clocks[2] };
	Perfetto__ClockSnapshot snapshot = PERFETTO__CLOCK_SNAPSHOT__INIT;
	Perfetto__TracePacket packet = packet_on(DESCRIPTOR_SEQUENCE_ID);
	Perfetto__Note note = PERFETTO__NOTE__INIT;

	note.boot_id = origin.boot_id;
	note.host = origin.host;
	SET(note, cpu_time, cpu_time);
	packet.note = &note;
	snapshot.n_clocks = G_N_ELEMENTS(list) - (origin.wall == 0);
	snapshot.clocks = list;
	SET(snapshot, primary_trace_clock, PERFETTO_BOOTTIME);
	SET(packet, sequence_flags, SEQUENCE_STATE_CLEARED);
	packet.clock_snapshot = &snapshot;
	append(out, &packet);
}

static int64_t random_word(void)
{
	return (int64_t)((uint64_t)g_random_int() << 32 | g_random_int());
}

void packet_header(GString *out, const struct encoder_options *options)
{
	Perfetto__TraceUuid uuid = PERFETTO__TRACE_UUID__INIT;
	Perfetto__TracePacket packet = packet_on(DESCRIPTOR_SEQUENCE_ID);

	append_origin(out, options->origin ? *options->origin : origin_here(), options->cpu_time);
	uuid.msb = random_word();
	uuid.lsb = random_word();
	packet.trace_uuid = &uuid;
	append(out, &packet);
}

void packet_losses(GString *out, uint64_t lost, uint64_t overwritten)
{
	Perfetto__TraceStats__Buffer buffer = PERFETTO__TRACE_STATS__BUFFER__INIT, *list = &buffer;
	Perfetto__TraceStats stats = PERFETTO__TRACE_STATS__INIT;
	Perfetto__TracePacket packet = packet_on(DESCRIPTOR_SEQUENCE_ID);

	buffer.trace_writer_packet_loss = MIN(lost, INT64_MAX);
	buffer.chunks_overwritten = MIN(overwritten, INT64_MAX);
	stats.n_buffer_stats = 1;
	stats.buffer_stats = &list;
	packet.trace_stats = &stats;
	append(out, &packet);
}

void packet_compressed(GString *out, const void *zlib_stream, size_t size)
{
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;

	SET(packet, compressed_packets, ((ProtobufCBinaryData){ size, (uint8_t *)zlib_stream }));
	append(out, &packet);
}

static void append_track(GString *out, struct placement place, Perfetto__TrackDescriptor *track,
			 Perfetto__Note *note)
{
	Perfetto__TracePacket packet = packet_on(DESCRIPTOR_SEQUENCE_ID);

	packet.note = note;
	track->uuid = place.uuid;
	if (place.parent)
		SET(*track, parent_uuid, place.parent);
	SET(packet, timestamp, place.time);
	packet.track_descriptor = track;
	append(out, &packet);
}

/* A descriptor cannot change the name that a process has, after an exec or a rename. This can. */
static void append_process_name(GString *out, uint64_t time, const struct process *process)
{
	Perfetto__ProcessTree__Process entry = PERFETTO__PROCESS_TREE__PROCESS__INIT,
				       *list = &entry;
	Perfetto__ProcessTree tree = PERFETTO__PROCESS_TREE__INIT;
	Perfetto__TracePacket packet = packet_on(DESCRIPTOR_SEQUENCE_ID);
	/* Perfetto would take a lone entry for a whole command line, and cut it at a space. */
	char *cmdline[] = { process->name, "" };

	entry.pid = process->pid;
	entry.n_cmdline = G_N_ELEMENTS(cmdline);
	entry.cmdline = cmdline;
	tree.n_processes = 1;
	tree.processes = &list;
	SET(packet, timestamp, time);
	packet.process_tree = &tree;
	append(out, &packet);
}

void packet_process(GString *out, struct placement place, const struct process *process)
{
	Perfetto__ProcessDescriptor descriptor = PERFETTO__PROCESS_DESCRIPTOR__INIT;
	Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
	Perfetto__Note note = PERFETTO__NOTE__INIT;

	note.n_ancestors = process->ancestors->len;
	note.ancestors = (void *)process->ancestors->data;
	descriptor.pid = process->pid;
	descriptor.process_name = process->name;
	track.process = &descriptor;
	append_track(out, place, &track, note.n_ancestors ? &note : nullptr);
	append_process_name(out, place.time, process);
}

void packet_thread(GString *out, struct placement place, const struct thread *thread)
{
	Perfetto__ThreadDescriptor descriptor = PERFETTO__THREAD_DESCRIPTOR__INIT;
	Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;

	descriptor.pid = thread->process->pid;
	descriptor.tid = thread->tid;
	descriptor.thread_name = thread->name;
	track.thread = &descriptor;
	append_track(out, place, &track, nullptr);
}

void packet_cpu_time_track(GString *out, struct placement place)
{
	Perfetto__CounterDescriptor counter = PERFETTO__COUNTER_DESCRIPTOR__INIT;
	Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;

	SET(counter, type, PERFETTO__COUNTER_DESCRIPTOR__TYPE__THREAD_TIME_NS);
	track.counter = &counter;
	append_track(out, place, &track, nullptr);
}

void packet_sequence_start(GString *out, uint32_t sequence_id, uint64_t track,
			   uint64_t cpu_time_track)
{
	Perfetto__TrackEventDefaults tracks = PERFETTO__TRACK_EVENT_DEFAULTS__INIT;
	Perfetto__TracePacketDefaults defaults = PERFETTO__TRACE_PACKET_DEFAULTS__INIT;
	Perfetto__TracePacket packet = packet_on(sequence_id);

	tracks.track_uuid = track;
	tracks.n_extra_counter_track_uuids = cpu_time_track != 0;
	tracks.extra_counter_track_uuids = &cpu_time_track;
	defaults.track_event_defaults = &tracks;
	defaults.timestamp_clock_id = PERFETTO_SEQUENCE_CLOCK;
	SET(packet, sequence_flags, SEQUENCE_STATE_CLEARED);
	packet.trace_packet_defaults = &defaults;
	append(out, &packet);
}

/* Perfetto refuses a snapshot that is earlier than the sequence's last, which 0 never is. */
void packet_clock_reset(GString *out, uint32_t sequence_id)
{
	Perfetto__ClockSnapshot__Clock boot = reading(PERFETTO_BOOTTIME, 0);
	Perfetto__ClockSnapshot__Clock own = reading(PERFETTO_SEQUENCE_CLOCK, 0);
	Perfetto__ClockSnapshot__Clock *list[] = { &boot, &own };
	Perfetto__ClockSnapshot snapshot = PERFETTO__CLOCK_SNAPSHOT__INIT;
	Perfetto__TracePacket packet = packet_on(sequence_id);

	snapshot.n_clocks = G_N_ELEMENTS(list);
	snapshot.clocks = list;
	packet.clock_snapshot = &snapshot;
	append(out, &packet);
}

size_t packets_first_size(const char *bytes, size_t size)
{
	size_t at = 1, length = 0;
	uint8_t byte = 0x80;

	for (unsigned shift = 0; byte & 0x80; shift += 7) {
		if (at >= size || shift >= 32)
			return 0;
		byte = (uint8_t)bytes[at++];
		length |= (size_t)(byte & 0x7f) << shift;
	}
	return length <= size - at ? at + length : 0;
}

size_t packets_whole_prefix(const char *bytes, size_t size)
{
	size_t whole = 0, next;

	while ((next = packets_first_size(bytes + whole, size - whole)) > 0)
		whole += next;
	return whole;
}
