#include "daemon/watcher.h"

#include <fcntl.h>
#include <unistd.h>

#include "daemon/closer.h"
#include "daemon/log.h"
#include "daemon/procfs.h"
#include "daemon/report.h"
#include "daemon/session.h"
#include "daemon/timer.h"

#define STOPPED "the session has stopped"

enum {
	HOLD_US = 25 * 1000, /* a program waits for 50 ms at most */
	HOLD_PRIVATE_US = 2000 * 1000,
	ORDERS_UNREAD_MOST = 1024 * 1024, /* bytes */
	REFUSAL_MOST = 512,
};

/* ---- Holding new programs ---- */

static void release(struct watcher *watcher, struct watch *watch)
{
	if (watch->held_fd < 0)
		return;

	close_greeting(watch->held_fd);
	watch->held_fd = -1;
	watcher->held--;
}

static int on_hold_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct watcher *watcher = userdata;
	struct watch *watch;

	(void)source, (void)usec;
	TABLE_FOREACH(watch, watcher->states.watches)
		release(watcher, watch);
	return 0;
}

void watcher_hold(struct watcher *watcher, const struct producer *producer, int socket)
{
	struct watch *watch =
		watcher ? states_find(&watcher->states, producer->process->pid) : nullptr;

	if (!watch || !watch->order || watch->held_fd >= 0)
		return;

	/* One timer serves all, so it starts again only when nobody else is waiting for it. */
	if (watcher->held++ == 0)
		timer_arm(watcher->hold_timer,
			  producer->daemon->is_private ? HOLD_PRIVATE_US : HOLD_US);
	watch->held_fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
	watcher->held -= watch->held_fd < 0;
}

/* ---- The rings ---- */

static void note_lost(struct watcher *watcher, uint64_t total)
{
	if (total > watcher->lost)
		states_note_lost(&watcher->states, total - watcher->lost);
	watcher->lost = MAX(watcher->lost, total);
}

/* The rings may never say how much they have lost, but the events that write to them do. */
static void order_recount(struct watcher *watcher)
{
	Control__Reply reply = CONTROL__REPLY__INIT;

	/* Each reads the events of every thread, so they must not queue up. */
	watcher->is_recount_due = watcher->is_recounting;
	if (watcher->is_recounting)
		return;

	watcher->is_recounting = true;
	reply.has_recount = reply.recount = true;
	connection_reply(watcher->connection, &reply, false);
}

static void read_rings(struct watcher *watcher, uint64_t until)
{
	struct states *states = &watcher->states;
	uint64_t blind_until = states->blind_until;
	const GArray *records;

	if (!watcher->rings)
		return;

	records = switch_rings_read(watcher->rings, until);
	if (!records) {
		watcher_disconnect(watcher, "the kernel's records were damaged");
		return;
	}

	states_follow(states, records);
	note_lost(watcher, switch_rings_lost(watcher->rings));
	if (states->blind_until != blind_until)
		order_recount(watcher);
	if (!charge_bytes(&watcher->session->charge,
			  switch_rings_bytes(watcher->rings) + states_bytes(states)))
		watcher_disconnect(watcher, "it took more memory than its user may have");
}

static int on_filling(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct watcher *watcher = userdata;

	(void)source, (void)fd;
	if (events & (EPOLLHUP | EPOLLERR))
		watcher_disconnect(watcher, WATCHER_GONE);
	else if (!states_are_backed_up(&watcher->states))
		read_rings(watcher, clock_now());
	return 0;
}

void watcher_advance(struct watcher *watcher, uint64_t time)
{
	if (!watcher)
		return;

	if (watcher->connection && watcher->connection->out->len > ORDERS_UNREAD_MOST)
		watcher_disconnect(watcher, "the tracectl process that served it did not answer");
	read_rings(watcher, time);
	states_store(&watcher->states, time);
}

struct chunk *watcher_see_chunk(struct watcher *watcher, struct thread *thread, struct chunk *chunk)
{
	struct chunk *moved;

	if (!(chunk->flags & CHUNK_EXITS)) {
		states_meet(&watcher->states, thread);
		return chunk_ref(chunk);
	}

	read_rings(watcher, MIN(chunk->last, clock_now()));
	moved = g_memdup2(chunk, sizeof(*chunk) + chunk->size);
	moved->refs = 1;
	moved->last = states_part(&watcher->states, thread, chunk->last);
	moved->first += moved->last - chunk->last;
	return moved;
}

/* ---- Orders and answers ---- */

/* With no `number`, to let go of the process. */
static void send_order(struct watcher *watcher, int32_t pid, uint64_t number)
{
	Control__Reply reply = CONTROL__REPLY__INIT;
	Control__Order order = CONTROL__ORDER__INIT;

	order.pid = pid;
	order.number = number;
	reply.order = &order;
	connection_reply(watcher->connection, &reply, false);
}

static void order_watch(struct watcher *watcher, struct watch *watch)
{
	watch->order = ++watcher->last_order;
	send_order(watcher, watch->pid, watch->order);
}

void watcher_add(struct watcher *watcher, const struct producer *producer)
{
	struct watch *watch;

	if (!watcher)
		return;

	watch = states_find(&watcher->states, producer->process->pid);
	if (!watch)
		watch = states_watch(&watcher->states, producer->whole.decoder.thread);
	if (watch->producers++ == 0 && watcher->connection)
		order_watch(watcher, watch);
}

void watcher_remove(struct watcher *watcher, const struct producer *producer)
{
	struct watch *watch =
		watcher ? states_find(&watcher->states, producer->process->pid) : nullptr;

	if (!watch || --watch->producers > 0)
		return;

	if (watcher->connection && session_is_running(watcher->session))
		send_order(watcher, watch->pid, 0);
	release(watcher, watch);
	states_unwatch(&watcher->states, watch);
}

static void take_answer(struct watcher *watcher, const Control__Watching__Answer *answer)
{
	struct states *states = &watcher->states;
	struct watch *watch = states_find(states, answer->order->pid);
	uint64_t now = clock_now(), since = MIN(answer->since_ns + watcher->clock_shift, now);

	if (!watch || !watch->order || watch->order != answer->order->number)
		return;

	watch->order = 0;
	if (answer->refusal) {
		g_free(watcher->refusal);
		watcher->refusal = g_strndup(answer->refusal, REFUSAL_MOST);
		watcher->unwatched++;
	} else {
		read_rings(watcher, now);
	}

	if (!answer->refusal && watcher->rings) {
		for (size_t i = 0; i < MIN(answer->n_tids, answer->n_states); i++)
			if (answer->states[i] < STATE_CPUS_MAX * STATE_KINDS)
				states_suppose(states, watch, since, answer->tids[i],
					       state_make(state_kind((uint16_t)answer->states[i]),
							  state_cpu((uint16_t)answer->states[i])));
		states_cover(states, watch, since, now);
	}
	release(watcher, watch);
}

static void take_recount(struct watcher *watcher, uint64_t lost)
{
	if (!watcher->is_recounting)
		return;

	watcher->is_recounting = false;
	note_lost(watcher, MIN(lost, INT64_MAX));
	if (watcher->is_recount_due)
		order_recount(watcher);
	if (!session_is_running(watcher->session))
		watcher_dismiss(watcher);
}

void watcher_hear(struct watcher *watcher, const Control__Watching *message, int fd)
{
	if (message->ring && watcher->rings) {
		if (fd < 0 ||
		    !switch_rings_add(watcher->rings, fd, message->ring->cpu, message->ring->size))
			watcher_disconnect(watcher,
					   "the daemon could not map the kernel's records");
		return;
	}

	if (fd >= 0)
		close_aside(fd);
	if (message->answer)
		take_answer(watcher, message->answer);
	else if (message->has_lost)
		take_recount(watcher, message->lost);
	else if (watcher->connection->out->len <= ORDERS_UNREAD_MOST)
		report_session(watcher->connection, watcher->session, false);
}

void watcher_connect(struct watcher *watcher, struct connection *connection)
{
	struct daemon *daemon = connection->daemon;
	struct watch *watch;

	watcher->connection = connection;
	watcher->rings = switch_rings_new(daemon->event, on_filling, watcher, daemon->clock_offset);
	watcher->clock_shift = daemon->clock_offset -
			       procfs_clock_offset(connection->peer.pid, daemon->clock_offset);
	watcher->absence = nullptr;
	watcher->lost = 0;
	watcher->is_recounting = watcher->is_recount_due = false;
	connection->watcher = watcher;

	TABLE_FOREACH(watch, watcher->states.watches)
		order_watch(watcher, watch);
	report_session(connection, watcher->session, false);
}

/* Without a last reply, its tracectl looks for the session in the next daemon. */
static void let_go(struct watcher *watcher, const char *error)
{
	struct connection *connection = g_steal_pointer(&watcher->connection);

	g_clear_pointer(&watcher->rings, switch_rings_free);
	(void)charge_bytes(&watcher->session->charge, 0);
	if (!connection)
		return;

	connection->watcher = nullptr;
	if (!connection->daemon->exiting)
		report_error(connection, "%s", error);
}

void watcher_disconnect(struct watcher *watcher, const char *why)
{
	const struct session *session = watcher->session;
	struct watch *watch;

	if (!session_is_running(session)) {
		let_go(watcher, STOPPED);
		return;
	}

	log_message(LOG_WARNING, "session %s of user %u no longer has --sched: %s", session->name,
		    session->owner.uid, why);
	watcher->absence = why;
	let_go(watcher, why);
	TABLE_FOREACH(watch, watcher->states.watches) {
		watch->order = 0;
		release(watcher, watch);
		states_uncover(&watcher->states, watch);
	}
}

void watcher_dismiss(struct watcher *watcher)
{
	if (watcher && watcher->is_recounting)
		g_clear_pointer(&watcher->rings, switch_rings_free);
	else if (watcher)
		let_go(watcher, STOPPED);
}

/* ---- The whole ---- */

static bool has_room(void *session)
{
	return session_has_room(session);
}

static void store(void *session, struct thread *lane, struct chunk *chunk)
{
	if (lane->subject)
		session_store_states(session, lane, chunk);
	else
		session_store(session, lane, chunk);
}

struct watcher *watcher_new(struct session *session)
{
	struct watcher *watcher;

	if (!session->options->sched)
		return nullptr;

	watcher = g_new0(struct watcher, 1);
	watcher->absence = "no tracectl process serves it";
	watcher->session = session;
	states_init(&watcher->states, &(struct states_outlet){ has_room, store, session });
	if (timer_add(session->daemon->event, &watcher->hold_timer, on_hold_over, watcher) < 0)
		g_error("out of memory");
	return watcher;
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;

	let_go(watcher, STOPPED);
	states_free(&watcher->states);
	sd_event_source_disable_unref(watcher->hold_timer);
	g_free(watcher->refusal);
	g_free(watcher);
}

Control__Sched *watcher_describe(const struct watcher *watcher, Control__Sched *ret)
{
	if (!watcher)
		return nullptr;

	control__sched__init(ret);
	ret->switches = watcher->states.switches;
	ret->lost = watcher->states.lost;
	ret->processes_unwatched = watcher->unwatched;
	ret->refusal = watcher->refusal;
	ret->error = (char *)watcher->absence;
	return ret;
}
