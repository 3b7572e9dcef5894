#include "proto/event/seam.h"

#include "proto/event/relay.h"
#include "proto/event/state.h"

enum {
	PLAIN_EVENTS_PER_CHECK = 32
};

struct seam_track {
	struct relay_track base;
	struct event *begins; /* each with a copy of its extras */
	unsigned depth, room;
	uint16_t state;
};

struct seam {
	struct relay relay;
	struct seam_files files;
	struct totals totals;
	uint64_t until_check;
	uint64_t now; /* no state that is yet to come is earlier */
};

static void push(struct seam_track *track, const struct event *event)
{
	struct event *begin;

	if (G_UNLIKELY(track->depth == track->room)) {
		track->room = MAX(1, 2 * track->room);
		track->begins = g_renew(struct event, track->begins, track->room);
	}

	begin = &track->begins[track->depth++];
	*begin = *event;
	begin->extras = nullptr;
	if (G_UNLIKELY(event->extras_size)) {
		begin->extras = g_memdup2(event->extras, event->extras_size);
		begin->name =
			extras_name(event->thread->process, begin->extras, begin->extras_size);
	}
}

static void pop(struct seam_track *track)
{
	if (G_UNLIKELY(track->begins[--track->depth].extras))
		g_free((void *)track->begins[track->depth].extras);
}

/* Ends the states that are known, or starts them again. Returns how many they are. */
static unsigned send_states(struct seam *seam, const GPtrArray *tracks, bool again)
{
	unsigned count = 0;

	for (unsigned i = 0; i < tracks->len; i++) {
		const struct seam_track *track = tracks->pdata[i];
		struct event event =
			state_event(track->base.thread, seam->now, again ? track->state : 0);

		if (track->state) {
			relay_send(&seam->relay, &event);
			count++;
		}
	}
	return count;
}

static void turn(struct seam *seam)
{
	g_autoptr(GPtrArray) tracks = relay_tracks(&seam->relay);
	struct sink *old = seam->relay.next;
	uint64_t repeated = send_states(seam, tracks, false);

	for (unsigned i = 0; i < tracks->len; i++) {
		const struct seam_track *track = tracks->pdata[i];

		if (track->base.track && old->track_gone)
			old->track_gone(old, track->base.thread->process, track->base.track,
					track->depth > 0);
		if (track->base.track)
			track->base.track->sink_word = 0;
	}

	seam->relay.next = seam->files.turn(seam->files.context);
	seam->totals = (struct totals){};
	for (unsigned i = 0; i < tracks->len; i++) {
		const struct seam_track *track = tracks->pdata[i];

		for (unsigned level = 0; level < track->depth; level++, repeated++) {
			struct event begin = track->begins[level];

			begin.thread = track->base.thread;
			relay_send(&seam->relay, &begin);
		}
	}
	send_states(seam, tracks, true);
	/* If the open spans alone fill a file, it must still get as many new events. */
	seam->until_check = MAX(repeated, 1);
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct seam *seam = (struct seam *)sink;
	struct seam_track *track;

	if ((event->kind <= EVENT_END && !event->emitted) || event_is_state(event))
		seam->now = MAX(seam->now, event->time);
	if (G_UNLIKELY(seam->until_check == 0)) {
		seam->until_check = PLAIN_EVENTS_PER_CHECK;
		if (seam->files.is_full(seam->files.context))
			turn(seam);
	}
	seam->until_check = event->extras_size && seam->until_check <= PLAIN_EVENTS_PER_CHECK
				    ? 0
				    : seam->until_check - 1;

	track = (struct seam_track *)relay_track(&seam->relay, event->thread, event->track);
	if (event->kind == EVENT_BEGIN)
		push(track, event);
	else if (event->kind == EVENT_END)
		pop(track);

	if (G_LIKELY(event->site->id))
		seam->totals.events += !(event->flags & EVENT_TRUNCATED);
	else if (event_is_state(event))
		track->state = event->state;
	else if (event->site == &site_events_lost)
		seam->totals.lost += event_notice_value(event);
	relay_send(&seam->relay, event);
}

static void retire(struct relay *relay, struct relay_track *base)
{
	struct seam_track *track = (struct seam_track *)base;

	(void)relay;
	while (track->depth > 0)
		pop(track);
	g_free(track->begins);
}

struct seam *seam_new(const struct seam_files *files, struct sink *first)
{
	struct seam *seam = g_new(struct seam, 1);

	*seam = (struct seam){
		.relay = { .sink.event = on_event,
			   .next = first,
			   .track_size = sizeof(struct seam_track),
			   .retire = retire },
		.files = *files,
		.until_check = 1,
	};
	relay_init(&seam->relay);
	return seam;
}

void seam_free(struct seam *seam)
{
	if (!seam)
		return;
	relay_free(&seam->relay);
	g_free(seam);
}

struct sink *seam_sink(struct seam *seam)
{
	return &seam->relay.sink;
}

struct totals seam_totals(const struct seam *seam)
{
	return seam->totals;
}
