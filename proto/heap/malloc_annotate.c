#include "proto/heap/malloc_annotate.h"

#include "proto/heap/malloc_flames.h"
#include "shm/clock.h"

/* The counter gets the highest and the last value of each interval, which grows with the run. */
#define INTERVAL_MIN (20 * NS_PER_US)
#define INTERVAL_MAX (5 * NS_PER_MS)
#define INTERVALS_SO_FAR 500

struct sample {
	uint64_t time, bytes;
};

struct counter {
	struct thread *thread;
	uint64_t start, due;
	struct sample highest, last;
};

struct annotator {
	struct malloc_annotator public;
	struct malloc_observer observer;
	struct format *file;
	struct sink *copy;
	malloc_namer *namer;
	void *context;
	char *name; /* found for the record at hand */
	uint32_t n_ended;
	struct category *category;
	struct site counter_site;
	uint8_t extras[HEAP_EXTRA_MAX];
};

static struct annotator *annotator_of(struct malloc_observer *observer)
{
	return (struct annotator *)((char *)observer - offsetof(struct annotator, observer));
}

static char *on_name(struct malloc_observer *observer, const struct malloc_module *module,
		     uint64_t address)
{
	struct annotator *annotator = annotator_of(observer);

	annotator->name = annotator->namer(annotator->context, module, address);
	return g_strdup(annotator->name);
}

static void write_sample(struct annotator *annotator, struct counter *counter, struct sample sample)
{
	uint8_t *end = extra_put_count(annotator->extras, "value", sample.bytes);

	annotator->copy->event(
		annotator->copy,
		&(struct event){ .kind = EVENT_COUNTER,
				 .time = sample.time,
				 .thread = counter->thread,
				 .site = &annotator->counter_site,
				 .extras = annotator->extras,
				 .extras_size = (uint32_t)(end - annotator->extras) });
}

static void end_interval(struct annotator *annotator, struct counter *counter)
{
	if (counter->highest.bytes > counter->last.bytes)
		write_sample(annotator, counter, counter->highest);
	write_sample(annotator, counter, counter->last);
}

static void on_changed(struct malloc_observer *observer, struct malloc_image *image)
{
	struct sample now = { image->time, image->held };
	struct counter *counter = image->word;

	if (G_UNLIKELY(!counter)) {
		counter = image->word = g_new(struct counter, 1);
		*counter = (struct counter){ thread_new(image->process, 0, ""), now.time, now.time,
					     now, now };
	} else if (G_UNLIKELY(now.time > counter->due)) {
		uint64_t interval = (now.time - counter->start) / INTERVALS_SO_FAR;

		end_interval(annotator_of(observer), counter);
		counter->due = now.time + CLAMP(interval, INTERVAL_MIN, INTERVAL_MAX);
		counter->highest = now;
	} else if (now.bytes > counter->highest.bytes) {
		counter->highest = now;
	}
	counter->last = now;
}

static void on_ended(struct malloc_observer *observer, struct malloc_image *image)
{
	struct annotator *annotator = annotator_of(observer);
	g_autofree struct counter *counter = image->word;

	if (counter) {
		end_interval(annotator, counter);
		annotator->copy->thread_gone(annotator->copy, counter->thread);
		thread_unref(counter->thread);
	}
	malloc_flames_append(format_encoder(annotator->file)->out, image, annotator->n_ended++);
}

G_GNUC_NO_INLINE static void copy_with_name(struct annotator *annotator, const struct event *event)
{
	g_autofree char *name = g_steal_pointer(&annotator->name);
	struct event named = *event;
	struct heap_record record;

	if (!heap_record_read(event, &record))
		return;
	record.tail = (struct text){ name, strnlen(name, HEAP_TAIL_MAX) };
	named.extras = annotator->extras;
	named.extras_size = heap_record_write(annotator->extras, &record);
	annotator->copy->event(annotator->copy, &named);
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct annotator *annotator = (struct annotator *)sink;
	struct sink *profile = &annotator->public.profile->sink;

	profile->event(profile, event);
	if (G_UNLIKELY(annotator->name))
		copy_with_name(annotator, event);
	else if (annotator->namer)
		annotator->copy->event(annotator->copy, event);
}

static void on_track_gone(struct sink *sink, struct process *process, struct track *track,
			  bool open)
{
	struct sink *copy = ((struct annotator *)sink)->copy;

	copy->track_gone(copy, process, track, open);
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	struct annotator *annotator = (struct annotator *)sink;
	struct sink *profile = &annotator->public.profile->sink;

	profile->thread_gone(profile, thread);
	annotator->copy->thread_gone(annotator->copy, thread);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	struct annotator *annotator = (struct annotator *)sink;
	struct sink *profile = &annotator->public.profile->sink;

	profile->process_gone(profile, process);
	annotator->copy->process_gone(annotator->copy, process);
}

struct malloc_annotator *malloc_annotator_new(struct format *file, malloc_namer *namer,
					      void *context)
{
	struct annotator *annotator = g_new0(struct annotator, 1);

	annotator->file = file;
	annotator->copy = format_sink(file);
	annotator->namer = namer;
	annotator->context = context;
	annotator->category = g_malloc0(sizeof(struct category) + sizeof(HEAP_CATEGORY));
	memcpy(annotator->category->name, HEAP_CATEGORY, sizeof(HEAP_CATEGORY));
	annotator->counter_site =
		(struct site){ annotator->category, "malloc: live bytes", "", 0, 0 };

	annotator->observer = namer ? (struct malloc_observer){ on_name, on_changed, on_ended }
				    : (struct malloc_observer){ .ended = on_ended };
	annotator->public.sink = namer ? (struct sink){ .event = on_event,
							.track_gone = on_track_gone,
							.thread_gone = on_thread_gone,
							.process_gone = on_process_gone }
				       : (struct sink){ .event = on_event };
	annotator->public.profile = malloc_profile_new(&annotator->observer);
	return &annotator->public;
}

void malloc_annotator_free(struct malloc_annotator *public)
{
	struct annotator *annotator = (struct annotator *)public;

	malloc_profile_free(public->profile);
	g_free(annotator->category);
	g_free(annotator);
}
