#include "proto/read/capture.h"

#include <inttypes.h>

#include "proto/event/state.h"
#include "proto/text/append.h"

enum {
	CPU_STEP = 100 /* in decimal the original still shows */
};

/* Moves the state to a CPU that no other machine has. With none left, it becomes unknown. */
static uint16_t keep_cpus_apart(struct capture *capture, uint16_t state)
{
	const struct part *first = capture_first_part(capture);
	void *claim =
		GSIZE_TO_POINTER((size_t)(first->number + 1) * STATE_CPUS_MAX + state_cpu(state));

	for (unsigned cpu = state_cpu(state); state && cpu < STATE_CPUS_MAX; cpu += CPU_STEP) {
		void *owner = g_hash_table_lookup(capture->cpus, GUINT_TO_POINTER(cpu));

		if (!owner)
			g_hash_table_insert(capture->cpus, GUINT_TO_POINTER(cpu), claim);
		if (!owner || owner == claim)
			return state_make(state_kind(state), cpu);
	}
	return STATE_UNKNOWN;
}

static void leave(struct stage *stage, struct item *item)
{
	struct capture *capture = (struct capture *)stage;
	struct event *event = &item->event;

	/* Only now, since a filter must see the name as it was. */
	if (event->kind == ITEM_GONE && event->thread->tid == 0)
		cast_mark(capture->cast, event->thread->process, capture->place,
			  capture->tell_place);
	event->time += capture->shift;
	if (event->kind == EVENT_COMPLETE)
		event->start += capture->shift;
	if (event_is_state(event))
		event->state = keep_cpus_apart(capture, event->state);
	stage_pass(capture->next, item);
}

static void enqueue(struct stage *stage, struct item *item)
{
	struct capture *capture = (void *)((char *)stage - offsetof(struct capture, queue_entry));

	thread_ref(item->event.thread);
	append_bytes(capture->queue, item, sizeof(*item));
	if (item->event.extras_size > 0)
		append_bytes(capture->queue, item->event.extras, item->event.extras_size);
	if (item->track_kind == TRACK_FIBER)
		append_bytes(capture->queue, item->track_name, strlen(item->track_name) + 1);
}

bool capture_advance(struct capture *capture)
{
	const char *at = capture->queue->str + capture->queue_at;

	if (capture->queue_at == capture->queue->len) {
		capture->queue_at = capture->queue->len = 0;
		return false;
	}
	memcpy(&capture->head, at, sizeof(capture->head));
	item_set_extras(&capture->head, (const uint8_t *)at + sizeof(capture->head));
	capture->queue_at += sizeof(capture->head) + capture->head.event.extras_size;
	if (capture->head.track_kind == TRACK_FIBER) {
		capture->head.track_name = capture->queue->str + capture->queue_at;
		capture->queue_at += strlen(capture->head.track_name) + 1;
	}
	return true;
}

void capture_release(struct capture *capture)
{
	struct thread *thread = capture->head.event.thread;

	leave(&capture->exit, &capture->head);
	capture->head.event.thread = nullptr;
	thread_unref(thread);
}

struct capture *capture_new(const struct origin *origin, GHashTable *numbers, GHashTable *cpus,
			    struct read_result *remarks)
{
	struct capture *capture = g_new(struct capture, 1);

	*capture = (struct capture){
		.exit = { leave },
		.parts = g_ptr_array_new(),
		.cast = cast_new(numbers),
		.remarks = remarks,
		.origin = *origin,
		.cpus = cpus,
		.queue_entry = { enqueue },
		.queue = g_string_new(nullptr),
	};
	joiner_init(&capture->joiner, nullptr);
	return capture;
}

void capture_add(struct capture *capture, struct part *part, struct scratch *scratch)
{
	if (!capture->overlay && coverage_add(&capture->coverage, &part->survey))
		capture->overlay = overlay_new(scratch);
	capture->end_time = part->survey.end_time;
	g_ptr_array_add(capture->parts, part);
}

void capture_free(struct capture *capture)
{
	do
		thread_unref(capture->head.event.thread);
	while (capture_advance(capture));

	g_string_free(capture->queue, true);
	coverage_free(&capture->coverage);
	joiner_free(&capture->joiner);
	arranger_free(capture->arranger);
	overlay_free(capture->overlay);
	cast_free(capture->cast);
	g_ptr_array_unref(capture->parts);
	g_free(capture->place);
	g_free(capture);
}

struct decoder_setup capture_setup(struct capture *capture, const struct part *part,
				   struct stage *next)
{
	return (struct decoder_setup){
		.cast = capture->cast,
		.next = next,
		.remarks = capture->remarks,
		.wants_argument = capture->wants_argument,
		.host_salt = capture->host_salt,
		.file_salt = hash_word(0, part->number + 1),
		.is_continued = capture->overlay || capture->parts_done + 1 < capture->parts->len,
	};
}

void capture_finish_part(struct capture *capture, struct part *part)
{
	const struct decoder *decoder = part->file.decoder;

	if (decoder->is_torn)
		remarks_warn(capture->remarks,
			     "%s is cut short, and is read up to the tear at byte %" PRIu64 "%s",
			     part->file.name, part->file.offset,
			     part->file.packed ? " of the unpacked data" : "");
	if (decoder->timeless > 0)
		remarks_warn(capture->remarks,
			     "%s: events with no usable time are left out (%" PRIu64 ")",
			     part->file.name, decoder->timeless);
	if (part->own) {
		capture->lost = MAX(capture->lost, decoder->lost);
		/* What one ring has overwritten, another file may have. */
		if (!capture->overlay)
			capture->overwritten = MAX(capture->overwritten, decoder->overwritten);
	} else if (decoder->lost > 0) {
		remarks_warn(capture->remarks,
			     "%s: its writer lost data %" PRIu64
			     " times, so some spans may be wrong",
			     part->file.name, decoder->lost);
	}
	file_stop(&part->file);
}

void capture_start(struct capture *capture, struct stage *next, bool queued)
{
	capture->next = next;
	capture->joiner.next = queued                             ? &capture->queue_entry
			       : capture->shift || capture->place ? &capture->exit
								  : next;
}

static int pump_part(struct capture *capture)
{
	struct part *part = capture->parts->pdata[capture->parts_done];
	uint64_t before = part->file.decoder ? part->file.position : 0;
	int r = 0;

	if (!part->file.decoder) {
		struct decoder_setup setup = capture_setup(
			capture, part,
			capture->parts->len > 1 ? &capture->joiner.stage : capture->joiner.next);

		joiner_next_file(&capture->joiner);
		r = file_start(&part->file, &setup);
	}
	if (r == 0)
		r = file_pump(&part->file);
	capture->bytes_done += part->file.position - before;
	if (r != 0)
		return r;

	capture_finish_part(capture, part);
	return ++capture->parts_done < capture->parts->len;
}

int capture_pump(struct capture *capture)
{
	struct stage *next = capture->joiner.next;
	int r = capture->arranger  ? arranger_pump(capture->arranger, next)
		: capture->overlay ? overlay_pump(capture->overlay, next)
				   : pump_part(capture);

	if (r == 0) {
		cast_remove_all(capture->cast, next);
		capture->has_ended = true;
	}
	return r;
}

uint64_t capture_progress(const struct capture *capture)
{
	const struct part *first = capture_first_part(capture);

	return capture->arranger
		       ? (uint64_t)(arranger_progress(capture->arranger) * (double)first->file.size)
		       : capture->bytes_done;
}
