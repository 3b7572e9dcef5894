#include "proto/heap/malloc_annotate.h"

#include "proto/heap/malloc_flames.h"
#include "proto/heap/message.h"
#include "proto/perfetto/packets.h"
#include "shm/clock.h"

/* The counter gets the highest and the last value of each interval, which grows with the run. */
#define INTERVAL_MIN (20 * NS_PER_US)
#define INTERVAL_MAX (5 * NS_PER_MS)
#define INTERVALS_SO_FAR 500

enum {
	FIRST_SEQUENCE_ID = 0x60000000, /* clear of those of events, flame graphs and heap graphs */
	TRACK_EVENT_CATEGORY = SIZED_FIELD(22),
};

struct sample {
	uint64_t time, bytes;
};

struct counter {
	uint64_t uuid, start, due;
	uint32_t sequence_id;
	struct sample highest, last;
};

struct annotator {
	struct malloc_flames flames; /* is the profile's observer */
	struct malloc_annotator public;
	malloc_namer *namer;
	void *context;
	uint32_t n_counters;
};

static char *on_name(struct malloc_observer *observer, const struct malloc_module *module,
		     uint64_t address)
{
	struct annotator *annotator = (struct annotator *)observer;
	char *name = annotator->namer(annotator->context, module, address);

	if (name && *name)
		read_stream_add_tail(annotator->public.stream,
				     (struct text){ name, strnlen(name, HEAP_TAIL_MAX) });
	return name;
}

G_GNUC_NO_INLINE static struct counter *
counter_new(struct annotator *annotator, const struct process *process, struct sample first)
{
	uint64_t parent = read_stream_uuid_of(annotator->public.stream, process);
	GString *out = annotator->flames.file->out;
	struct counter *counter = g_new(struct counter, 1);

	/* The same after an exec, so that the graph goes on. */
	*counter = (struct counter){ .uuid = parent | PERFETTO_HASHED_UUID,
				     .start = first.time,
				     .due = first.time,
				     .sequence_id = FIRST_SEQUENCE_ID + annotator->n_counters++,
				     .highest = first };
	packet_counter_track(out, (struct placement){ counter->uuid, parent, first.time },
			     text_of("malloc: live bytes"));
	packet_sequence_start(out, counter->sequence_id, counter->uuid, 0);
	return counter;
}

static void write_sample(GString *out, const struct counter *counter, struct sample sample)
{
	g_autoptr(GString) packet = g_string_new(nullptr), event = g_string_new(nullptr);

	message_add_number(event, TRACK_EVENT_TYPE, TYPE_COUNTER);
	message_add_number(event, TRACK_EVENT_TRACK_UUID, counter->uuid);
	message_add_text(event, TRACK_EVENT_CATEGORY, HEAP_CATEGORY);
	message_add_number(event, TRACK_EVENT_INT_COUNTER, sample.bytes);
	message_add_number(packet, PACKET_TIMESTAMP, sample.time);
	message_add_number(packet, PACKET_CLOCK_ID, PERFETTO_BOOTTIME);
	message_add_number(packet, PACKET_SEQUENCE_ID, counter->sequence_id);
	message_move_into(packet, PACKET_TRACK_EVENT, event);
	message_move_into(out, TRACE_PACKET, packet);
}

static void end_interval(const struct annotator *annotator, const struct counter *counter)
{
	if (counter->highest.bytes > counter->last.bytes)
		write_sample(annotator->flames.file->out, counter, counter->highest);
	write_sample(annotator->flames.file->out, counter, counter->last);
}

static void on_changed(struct malloc_observer *observer, struct malloc_image *image)
{
	struct annotator *annotator = (struct annotator *)observer;
	struct sample now = { image->time, image->held };
	struct counter *counter = image->word;

	if (G_UNLIKELY(!counter)) {
		counter = image->word = counter_new(annotator, image->process, now);
	} else if (G_UNLIKELY(now.time > counter->due)) {
		uint64_t interval = (now.time - counter->start) / INTERVALS_SO_FAR;

		end_interval(annotator, counter);
		counter->due = now.time + CLAMP(interval, INTERVAL_MIN, INTERVAL_MAX);
		counter->highest = now;
	} else if (now.bytes > counter->highest.bytes) {
		counter->highest = now;
	}
	counter->last = now;
}

static void on_ended(struct malloc_observer *observer, struct malloc_image *image)
{
	g_autofree struct counter *counter = image->word;

	if (counter)
		end_interval((struct annotator *)observer, counter);
	malloc_flames_append(observer, image);
}

struct malloc_annotator *malloc_annotator_new(struct encoder *copy, malloc_namer *namer,
					      void *context)
{
	struct annotator *annotator = g_new(struct annotator, 1);
	struct malloc_annotator *public = &annotator->public;
	const struct filter everything = FILTER_ALL;

	*annotator = (struct annotator){
		.flames = { .observer = { on_name, on_changed, on_ended }, .file = copy },
		.namer = namer,
		.context = context,
	};
	public->profile = malloc_profile_new(&annotator->flames.observer);
	public->stream = read_stream_new("the recording", &everything, &public->profile->sink);
	read_stream_copy_to(public->stream, copy);
	return public;
}

void malloc_annotator_free(struct malloc_annotator *public)
{
	malloc_profile_free(public->profile);
	g_free((char *)public - offsetof(struct annotator, public));
}
