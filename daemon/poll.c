#include "daemon/poll.h"

#include <unistd.h>

#include "daemon/autopsy.h"
#include "daemon/clients.h"
#include "daemon/drain.h"
#include "daemon/intake.h"
#include "daemon/session.h"
#include "daemon/timer.h"

enum {
	INTERVAL_LEAST_US = 50,
	INTERVAL_MARKER_US = 200,
	INTERVAL_SMALL_REGION_US = 1000,
	INTERVAL_EAGER_US = 4000,
	/* A quiet program costs a microsecond to look at, so a crowd is looked at less often. */
	INTERVAL_QUIET_US = 16000,
	INTERVAL_CROWDED_US = 32000,
	US_PER_PROGRAM = 160,
	/* One thread fills a block in about 10 us, so no sleep is too long for two at full speed.
	 */
	US_PER_BLOCK = 5,
	/* Taking this part of a region at a time leaves room for bursts, and stays in the cache. */
	REGION_SHARE = 64,

	LOSSLESS_QUEUE = 8 * 1024 * 1024,
	BLOCKS_WORTH_EVICTING = 32,
	GAP_ATTEMPTS = 8,
	SLOW_DRAIN_US = 20,
	USER_TURN_US = 10000,
};

static struct drained drain(struct producer *producer, enum drain_extent extent)
{
	struct drained drained = drain_producer(producer, extent);
	const struct subscription *subscription;

	/* Small amounts can wait for the end of the round. */
	if (drained.blocks >= BLOCKS_WORTH_EVICTING)
		LIST_FOREACH(subscription, &producer->subscriptions)
			session_make_room(subscription->session);
	return drained;
}

/* Only those whose programs have all been drained on behalf of `asker`. */
static void advance_sessions(struct daemon *daemon, const struct peer *asker)
{
	struct session *session;

	autopsies_advance(daemon, false);
	LIST_FOREACH(session, &daemon->sessions)
		if (session_is_running(session) && peer_sees(asker, session->owner.uid) &&
		    (asker->sees_all || !session->owner.sees_all))
			session_advance(session);
}

void poll_thoroughly(struct daemon *daemon, const struct peer *asker, bool with_names)
{
	unsigned attempts = GAP_ATTEMPTS;
	struct producer *producer;

	clients_take_all(daemon);
	timebase_cut(&daemon->timebase, timebase_read_clocks());
	LIST_FOREACH(producer, &daemon->producers) {
		enum drain_extent extent = with_names && producer->subscriptions.length > 0
						   ? DRAIN_ALL_AND_NAMES
						   : DRAIN_ALL;
		bool gap_in_hand = producer_is_traced(producer) &&
				   peer_sees(asker, producer->uid) &&
				   drain(producer, extent).gap_in_hand;

		/* A thread that is losing events has room now, and needs only a moment to say so.
		 */
		for (; gap_in_hand && attempts > 0 && producer_is_traced(producer); attempts--) {
			usleep(1000);
			gap_in_hand = drain(producer, DRAIN_ALL).gap_in_hand;
		}
	}
	advance_sessions(daemon, asker);
}

bool poll_catch_up(struct daemon *daemon, const struct peer *asker, uint64_t time)
{
	struct producer *producer;
	bool caught_up = true;

	timebase_cut(&daemon->timebase, timebase_read_clocks());
	LIST_FOREACH(producer, &daemon->producers) {
		if (producer_is_traced(producer) && peer_sees(asker, producer->uid) &&
		    producer->drained_until < time) {
			drain(producer, DRAIN_SLICE);
			caught_up &= !producer->is_behind || producer->drained_until >= time;
		}
	}
	return caught_up;
}

/* The longest that the sessions allow, or 0 if none runs. */
static uint64_t longest_interval(const struct daemon *daemon, bool *ret_backed_up)
{
	const struct session *session;
	uint64_t interval = UINT64_MAX;
	uint64_t quiet = CLAMP(daemon->producers.length * US_PER_PROGRAM, INTERVAL_QUIET_US,
			       INTERVAL_CROWDED_US);

	*ret_backed_up = false;
	LIST_FOREACH(session, &daemon->sessions) {
		if (!session_is_running(session))
			continue;

		interval = MIN(interval, session->is_marker ? INTERVAL_MARKER_US
					 : daemon->is_private || session->filter.process_glob
						 ? INTERVAL_EAGER_US
						 : quiet);
		*ret_backed_up |= session->options->lossless && !session->buffer &&
				  !session->export->merged &&
				  session->store->bytes > LOSSLESS_QUEUE;
	}
	return interval == UINT64_MAX ? 0 : interval;
}

static uint64_t interval_for(const struct producer *producer, uint32_t freed, uint64_t previous)
{
	uint64_t blocks = producer->reader.region.shape.blocks;
	uint64_t interval = MAX(blocks * US_PER_BLOCK, INTERVAL_SMALL_REGION_US);

	return freed ? MIN(interval, previous * MAX(blocks / REGION_SHARE, 1) / (freed + 1))
		     : interval;
}

/* One user's programs must not keep the daemon from another's until those overflow. */
struct round {
	GHashTable *spent_us; /* by uid; only drains that took a while count */
	GSList *slow;
};

/* Returns how soon the producer should be drained again. */
static uint64_t drain_in_turn(struct round *round, struct producer *producer, uint64_t previous)
{
	void *uid = GUINT_TO_POINTER(producer->uid);
	size_t spent =
		round->spent_us ? GPOINTER_TO_SIZE(g_hash_table_lookup(round->spent_us, uid)) : 0;
	uint64_t start = timer_now(), took;
	uint32_t freed;

	if (spent > USER_TURN_US)
		return INTERVAL_LEAST_US;

	freed = drain(producer, DRAIN_SLICE).blocks;
	took = timer_now() - start;
	if (took > SLOW_DRAIN_US && g_hash_table_size(producer->daemon->users) > 1) {
		round->spent_us =
			round->spent_us ? round->spent_us : g_hash_table_new(nullptr, nullptr);
		g_hash_table_insert(round->spent_us, uid, GSIZE_TO_POINTER(spent + took));
		round->slow = g_slist_prepend(round->slow, producer);
	}
	return producer->is_behind ? INTERVAL_LEAST_US : interval_for(producer, freed, previous);
}

/* The slow ones go last next time, so that those that missed their turn get it. */
static void round_end(struct round *round, struct daemon *daemon)
{
	for (const GSList *link = round->slow; link; link = link->next) {
		struct producer *producer = link->data;

		g_queue_unlink(&daemon->producers, &producer->link);
		g_queue_push_tail_link(&daemon->producers, &producer->link);
	}
	g_slist_free(round->slow);
	if (round->spent_us)
		g_hash_table_unref(round->spent_us);
}

static int on_poll(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct daemon *daemon = userdata;
	uint64_t previous = daemon->poll_interval_us, interval;
	uint64_t start = timer_now(), least = INTERVAL_LEAST_US, took;
	struct round round = { nullptr, nullptr };
	struct producer *producer;
	bool backed_up;

	(void)usec;
	interval = longest_interval(daemon, &backed_up);
	if (interval == 0)
		return 0;

	interval = MIN(interval, 2 * previous);
	if (!backed_up)
		timebase_cut(&daemon->timebase, timebase_read_clocks());

	/* A round of quiet programs is all cache misses, which this lets overlap. */
	LIST_FOREACH(producer, &daemon->producers)
		if (producer_is_traced(producer) && producer->subscriptions.length > 0)
			reader_prefetch(&producer->reader);

	LIST_FOREACH(producer, &daemon->producers) {
		if (!producer_is_traced(producer))
			continue;
		if (producer->settings & SETTING_LOSSLESS)
			atomic_fetch_add(&reader_header(&producer->reader)->heartbeat, 1);

		/* Leaving the blocks where they are is what makes the program wait. */
		if (producer->subscriptions.length > 0 && !backed_up) {
			uint64_t wanted = drain_in_turn(&round, producer, previous);

			interval = MIN(interval, wanted);
		} else if (producer->settings & SETTING_NAME_MATTERS) {
			producer_check_name(producer, daemon->timebase.cut.ns);
		}
	}

	round_end(&round, daemon);

	if (backed_up)
		interval = INTERVAL_SMALL_REGION_US;
	else
		advance_sessions(daemon, &(struct peer){ .sees_all = true });

	took = timer_now() - start;
	/* Under overload, outputs and other users still get a third of the time. */
	if (daemon->exports.length > 0 || g_hash_table_size(daemon->users) > 1)
		least = MAX(least, took / 2);
	daemon->poll_interval_us = MAX(interval, least);
	timer_arm(source, daemon->poll_interval_us);
	return 0;
}

void poll_resume(struct daemon *daemon)
{
	uint64_t due = 0;

	if (!sessions_any_running(daemon))
		return;

	/* Never later than it was, or programs that keep starting would put it off for ever. */
	daemon->poll_interval_us = MIN(daemon->poll_interval_us, INTERVAL_SMALL_REGION_US);
	if (sd_event_source_get_enabled(daemon->poll_timer, nullptr) <= 0 ||
	    sd_event_source_get_time(daemon->poll_timer, &due) < 0 ||
	    due > timer_now() + daemon->poll_interval_us)
		timer_arm(daemon->poll_timer, daemon->poll_interval_us);
}

int poll_setup(struct daemon *daemon)
{
	daemon->poll_interval_us = INTERVAL_SMALL_REGION_US;
	return timer_add(daemon->event, &daemon->poll_timer, on_poll, daemon);
}
