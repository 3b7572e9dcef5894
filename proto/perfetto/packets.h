/*
 * The packets that are not events. Each function appends whole ones to `out`. protobuf-c encodes
 * them, but for those that a program can cause with every few events: see frequent_packets.c.
 */
#pragma once

#include "proto/event/encoder.h"

/* Sequences of events have higher ids. */
enum {
	DESCRIPTOR_SEQUENCE_ID = 1
};

/*
 * Where a track goes. Perfetto sorts descriptors by `time` along with the events, and applies a
 * name to whoever has the pid or tid then.
 */
struct placement {
	uint64_t uuid, parent, time;
};

void packet_header(GString *out, const struct encoder_options *options);
void packet_losses(GString *out, uint64_t lost, uint64_t overwritten);
void packet_compressed(GString *out, const void *zlib_stream, size_t size);

void packet_process(GString *out, struct placement place, const struct process *process);
void packet_thread(GString *out, struct placement place, const struct thread *thread);
void packet_gone(GString *out, uint64_t uuid);
void packet_track(GString *out, struct placement place, const char *name);
void packet_counter_track(GString *out, struct placement place, struct text name);
void packet_cpu_time_track(GString *out, struct placement place);

/* Forgets what was interned, and sets the default tracks; `cpu_time_track` may be 0. */
void packet_sequence_start(GString *out, uint32_t sequence_id, uint64_t track,
			   uint64_t cpu_time_track);
/* Sets the sequence's clock to 0. */
void packet_clock_reset(GString *out, uint32_t sequence_id);
/* Interns the site's name, and its source location if it has one, both as `iid`. */
void packet_intern_site(GString *out, uint32_t sequence_id, uint32_t iid, const struct site *site);
void packet_intern_category(GString *out, uint32_t sequence_id, uint32_t iid, const char *name);
void packet_intern_key(GString *out, uint32_t sequence_id, uint32_t iid, const char *key);

/* The size of the packet that `bytes` starts with, or 0 if it is cut off. */
size_t packets_first_size(const char *bytes, size_t size);
/* The size of the whole packets that `bytes` starts with. */
size_t packets_whole_prefix(const char *bytes, size_t size);
