#include "daemon/states.h"

enum {
	PENDING_MOST = 1024 * 1024,
	TASK_BYTES = 256,
	TASKS_MOST = 256 * 1024,    /* a loss visits them all */
	TID_MOST = 4 * 1024 * 1024, /* the kernel's; more would let a liar choose collisions */
};

struct change {
	uint64_t time;
	uint16_t state;
};

/* A thread as the kernel knows it. */
struct task {
	struct watch *watch; /* nullptr if it only waits to be taken off `changed` */
	int32_t tid;
	struct thread *lane; /* nullptr until it has written events */
	GArray *pending;     /* of struct change */
	uint64_t last;       /* of its latest record */
	uint16_t newest;     /* after all that is pending */
	uint16_t settled;    /* before that */
	uint16_t stored;
	bool is_changed;
};

/* ---- Storing ---- */

static void deliver(void *context, struct chunk *chunk, bool has_memory G_GNUC_UNUSED)
{
	const struct states *states = context;

	states->outlet.store(states->outlet.context, states->packing, chunk);
}

static bool has_room(const struct states *states)
{
	return states->outlet.has_room(states->outlet.context);
}

static void put(struct states *states, struct watch *watch, struct thread *lane,
		struct record record)
{
	record.time = MAX(record.time, states->stored_until);
	watch->last = MAX(watch->last, record.time);
	states->packing = lane;
	packer_put(&states->packer, &record, nullptr);
}

static void put_state(struct states *states, struct task *task, uint64_t time, uint16_t state)
{
	if (state == task->stored)
		return;

	task->stored = state;
	states->switches += state_kind(state) == STATE_RUNNING;
	put(states, task->watch, task->lane,
	    (struct record){ .time = time,
			     .tag = RECORD_STATE | (uint32_t)state << TAG_SITE_SHIFT });
}

/* Nobody knows whose they were, so each process is told of them all. */
static void store_loss(struct states *states, uint64_t time, uint64_t count)
{
	uint8_t extras[EXTRA_WORD_SIZE + sizeof("count")];
	uint32_t site = own_site_number(&site_switches_lost);
	struct record notice = { time, RECORD_NOTICE | site << TAG_SITE_SHIFT,
				 (uint32_t)(extra_put_count(extras, "count", count) - extras),
				 extras };
	struct watch *watch;

	TABLE_FOREACH(watch, states->watches) {
		if (watch->whole && watch->is_covered) {
			put(states, watch, watch->whole, notice);
			packer_flush(&states->packer);
		}
	}
}

static void tell_dropped(struct states *states)
{
	if (states->dropped > 0)
		store_loss(states, 0, states->dropped);
	states->dropped = 0;
}

static void store_task(struct states *states, struct task *task, uint64_t until)
{
	bool fits = has_room(states);
	unsigned taken = 0;

	if (task->lane && fits)
		put_state(states, task, 0, task->settled);
	for (; taken < task->pending->len; taken++) {
		const struct change *change = &g_array_index(task->pending, struct change, taken);

		if (change->time > until)
			break;
		task->settled = change->state;
		if (task->lane)
			put_state(states, task, change->time, fits ? change->state : STATE_UNKNOWN);
	}
	packer_flush(&states->packer);

	if (task->lane && !fits) {
		states->dropped += taken;
		states->lost += taken;
	}
	g_array_remove_range(task->pending, 0, taken);
	states->n_pending -= taken;
}

static void end_lane(struct states *states, struct task *task, uint64_t time)
{
	if (!task->lane)
		return;

	put_state(states, task, time, STATE_UNKNOWN);
	packer_flush(&states->packer);
	put(states, task->watch, task->lane, (struct record){ .time = time, .tag = RECORD_EXIT });
	packer_flush(&states->packer);
	g_clear_pointer(&task->lane, thread_unref);
}

/* ---- Tasks ---- */

static void mark_changed(struct states *states, struct task *task)
{
	if (!task->is_changed)
		g_ptr_array_add(states->changed, task);
	task->is_changed = true;
}

static struct task *find_task(const struct watch *watch, int32_t tid)
{
	return watch ? g_hash_table_lookup(watch->tasks, GINT_TO_POINTER(tid)) : nullptr;
}

/* For a tid that may be made up. */
static bool may_have_task(const struct states *states, const struct watch *watch, int32_t tid)
{
	return tid > 0 && tid <= TID_MOST &&
	       (states->n_tasks < TASKS_MOST || find_task(watch, tid));
}

static struct task *task_of(struct states *states, struct watch *watch, int32_t tid)
{
	struct task *task = find_task(watch, tid);

	if (G_LIKELY(task))
		return task;

	task = g_new(struct task, 1);
	*task = (struct task){ watch, tid,
			       .pending = g_array_new(false, false, sizeof(struct change)) };
	g_hash_table_insert(watch->tasks, GINT_TO_POINTER(tid), task);
	states->n_tasks++;
	return task;
}

static void free_task(struct states *states, struct task *task)
{
	if (task->watch)
		g_hash_table_remove(task->watch->tasks, GINT_TO_POINTER(task->tid));
	states->n_tasks--;
	states->n_pending -= task->pending->len;
	g_array_unref(task->pending);
	g_free(task);
}

static void add_change(struct states *states, struct task *task, uint64_t time, uint16_t state)
{
	task->last = MAX(task->last, time);
	if (task->watch->is_covered && state != task->newest) {
		g_array_append_vals(task->pending, &(struct change){ task->last, state }, 1);
		states->n_pending++;
		mark_changed(states, task);
	}
	task->newest = state;
}

/* A thread that stays on another CPU is still known to run. */
static void go_blind(struct states *states, const struct switch_record *loss)
{
	const struct watch *watch;
	struct task *task;

	states->blind_cpu = loss->time > states->blind_until || loss->cpu == states->blind_cpu
				    ? loss->cpu
				    : STATE_CPUS_MAX;
	states->blind_since = MAX(states->blind_since, loss->time);
	states->blind_until = MAX(states->blind_until, loss->blind_until);
	TABLE_FOREACH(watch, states->watches)
		TABLE_FOREACH(task, watch->tasks)
			if (state_kind(task->newest) != STATE_RUNNING ||
			    state_cpu(task->newest) == loss->cpu)
				add_change(states, task, loss->time, STATE_UNKNOWN);
}

/* Whether the thread's next record is sure to come. */
static bool is_in_sight(const struct states *states, const struct switch_record *record)
{
	return record->time > states->blind_until ||
	       (state_kind(record->state) == STATE_RUNNING && record->cpu != states->blind_cpu &&
		states->blind_cpu != STATE_CPUS_MAX);
}

void states_follow(struct states *states, const GArray *records)
{
	for (unsigned i = 0; i < records->len; i++) {
		const struct switch_record *record =
			&g_array_index(records, struct switch_record, i);
		struct watch *watch = states_find(states, record->pid);

		if (G_UNLIKELY(!record->tid))
			go_blind(states, record);
		else if (watch && may_have_task(states, watch, record->tid))
			add_change(states, task_of(states, watch, record->tid), record->time,
				   is_in_sight(states, record) ? record->state : STATE_UNKNOWN);
	}
}

void states_note_lost(struct states *states, uint64_t count)
{
	states->lost += count;
	store_loss(states, states->blind_since, count);
}

void states_store(struct states *states, uint64_t time)
{
	GPtrArray *changed = states->changed;

	if (has_room(states))
		tell_dropped(states);

	for (unsigned i = changed->len; i-- > 0;) {
		struct task *task = changed->pdata[i];

		if (task->watch) {
			store_task(states, task, time);
			if (task->pending->len > 0 || (task->lane && task->stored != task->settled))
				continue;
		}
		task->is_changed = false;
		g_ptr_array_remove_index_fast(changed, i);
		if (!task->watch || (!task->lane && !task->newest && task->watch->is_covered))
			free_task(states, task);
	}
	states->stored_until = MAX(states->stored_until, time);
}

void states_meet(struct states *states, struct thread *thread)
{
	struct watch *watch = thread->tid ? states_find(states, thread->process->pid) : nullptr;
	struct task *task = watch ? task_of(states, watch, thread->tid) : nullptr;

	/* A second copy of the library has the same threads, with the same ids. */
	if (!task || (task->lane && task->lane->subject->id == thread->id))
		return;

	end_lane(states, task, 0);
	task->lane = thread_new(thread->process, thread->tid, "");
	task->lane->subject = thread_ref(thread);
	mark_changed(states, task);
}

uint64_t states_part(struct states *states, const struct thread *thread, uint64_t time)
{
	struct watch *watch = states_find(states, thread->process->pid);
	struct task *task = find_task(watch, thread->tid);

	if (!watch)
		return time;

	if (task && task->lane && task->lane->subject == thread) {
		store_task(states, task, time);
		end_lane(states, task, time);
		mark_changed(states, task);
	} else if (thread == watch->whole) {
		tell_dropped(states);
		g_clear_pointer(&watch->whole, thread_unref);
	}
	/* The merge must bring it after all that is said of the thread, and the process's last. */
	return MAX(time, watch->last + (thread->tid ? 1 : 2));
}

/* ---- Processes ---- */

struct watch *states_find(const struct states *states, int32_t pid)
{
	return g_hash_table_lookup(states->watches, GINT_TO_POINTER(pid));
}

struct watch *states_watch(struct states *states, struct thread *whole)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){ .pid = whole->process->pid,
				 .whole = thread_ref(whole),
				 .tasks = g_hash_table_new(nullptr, nullptr),
				 .held_fd = -1 };
	g_hash_table_insert(states->watches, GINT_TO_POINTER(watch->pid), watch);
	return watch;
}

void states_unwatch(struct states *states, struct watch *watch)
{
	struct task *task;

	tell_dropped(states);
	TABLE_FOREACH(task, watch->tasks) {
		end_lane(states, task, 0);
		task->watch = nullptr;
		mark_changed(states, task);
	}
	g_hash_table_remove(states->watches, GINT_TO_POINTER(watch->pid));
	g_hash_table_unref(watch->tasks);
	thread_unref(watch->whole);
	g_free(watch);
}

void states_suppose(struct states *states, struct watch *watch, uint64_t since, int32_t tid,
		    uint16_t state)
{
	struct task *task =
		may_have_task(states, watch, tid) ? task_of(states, watch, tid) : nullptr;

	/* With no switch since, it is in that state still. */
	if (task && task->last < since && states->blind_until < since)
		add_change(states, task, since, state);
}

void states_cover(struct states *states, struct watch *watch, uint64_t since, uint64_t now)
{
	struct task *task;

	watch->is_covered = true;
	TABLE_FOREACH(task, watch->tasks) {
		uint16_t state = task->last >= since ? task->newest : STATE_UNKNOWN;

		task->newest = STATE_UNKNOWN;
		add_change(states, task, now, state);
		mark_changed(states, task);
	}
}

void states_uncover(struct states *states, struct watch *watch)
{
	struct task *task;

	watch->is_covered = false;
	TABLE_FOREACH(task, watch->tasks) {
		states->n_pending -= task->pending->len;
		g_array_set_size(task->pending, 0);
		task->newest = task->settled = STATE_UNKNOWN;
		put_state(states, task, 0, STATE_UNKNOWN);
		packer_flush(&states->packer);

		/* Nobody pays for it any longer. */
		if (!task->lane) {
			g_hash_table_iter_remove(&task_each);
			task->watch = nullptr;
			mark_changed(states, task);
		}
	}
}

/* ---- The whole ---- */

static GPtrArray *tasks_with_lanes(const struct states *states)
{
	GPtrArray *tasks = g_ptr_array_new();
	const struct watch *watch;
	struct task *task;

	TABLE_FOREACH(watch, states->watches)
		TABLE_FOREACH(task, watch->tasks)
			if (task->lane)
				g_ptr_array_add(tasks, task);
	return tasks;
}

void states_end_in(struct states *states, struct store *snapshot)
{
	g_autoptr(GPtrArray) tasks = tasks_with_lanes(states);
	struct chunk *end = g_malloc(sizeof(*end) + RECORD_HEAD);

	*end = (struct chunk){ .refs = 1,
			       .size = RECORD_HEAD,
			       .first = states->stored_until,
			       .last = states->stored_until };
	record_put_head(end->bytes, RECORD_STATE, 0);
	for (unsigned i = 0; i < tasks->len; i++)
		store_add(snapshot, ((struct task *)tasks->pdata[i])->lane, end);
	chunk_unref(end);
}

void states_start_over(struct states *states)
{
	g_autoptr(GPtrArray) tasks = tasks_with_lanes(states);

	for (unsigned i = 0; i < tasks->len; i++) {
		struct task *task = tasks->pdata[i];

		g_clear_pointer(&task->lane, thread_unref);
		task->stored = STATE_UNKNOWN;
		mark_changed(states, task);
	}
	states->switches = states->lost = 0;
}

void states_init(struct states *states, const struct states_outlet *outlet)
{
	*states = (struct states){ .outlet = *outlet,
				   .watches = g_hash_table_new(nullptr, nullptr),
				   .changed = g_ptr_array_new() };
	packer_init(&states->packer, deliver);
	states->packer.context = states;
}

void states_free(struct states *states)
{
	for (unsigned i = 0; i < states->changed->len; i++)
		free_task(states, states->changed->pdata[i]);
	g_ptr_array_unref(states->changed);
	g_hash_table_unref(states->watches);
	packer_free(&states->packer);
}

size_t states_bytes(const struct states *states)
{
	return states->n_tasks * TASK_BYTES + states->n_pending * sizeof(struct change);
}

bool states_are_backed_up(const struct states *states)
{
	return states->n_pending > PENDING_MOST;
}
