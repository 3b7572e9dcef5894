#include "daemon/export.h"

#include "daemon/closer.h"
#include "proto/event/fold.h"
#include "proto/event/merge.h"
#include "proto/event/seam.h"

enum {
	PIECE_WORTH_WRITING = 256 * 1024,
	PIECE_MOST = 2 * 1024 * 1024, /* encoding pauses here until the output is free */
	SLICES_PER_TURN = 4,
	FILE_END_ROOM = 8 * 1024, /* for the events until the next check, and what ends a file */
};

void destination_clear(struct destination *destination)
{
	if (destination->name && destination->fd >= 0)
		close_aside(destination->fd);
	g_clear_pointer(&destination->name, g_free);
}

static void wake(void *context)
{
	const struct export *export = context;

	(void)sd_event_source_set_enabled(export->daemon->export_work, SD_EVENT_ONESHOT);
}

static struct trace_file *first_file(const struct export *export)
{
	return export->files.head->data;
}

static struct trace_file *last_file(const struct export *export)
{
	return export->files.tail->data;
}

uint64_t export_bytes(const struct export *export)
{
	return export->bytes + (export->files.head ? first_file(export)->bytes : 0);
}

static struct totals totals_so_far(const struct export *export)
{
	struct totals totals = nesting_totals(export->nesting);

	totals.events -= fold_events(export->fold);
	return totals;
}

static void release(struct export *export)
{
	if (!export->nesting)
		return;

	export->totals = totals_so_far(export);
	export->totals.heap_records_left_out = last_file(export)->totals.heap_records_left_out;
	export->totals.states_left_out = last_file(export)->totals.states_left_out;
	export->bytes = export_bytes(export);
	export->folded = fold_events(export->fold);
	/* In this order, since each tells the next about all that goes. */
	g_clear_pointer(&export->nesting, nesting_free);
	g_clear_pointer(&export->fold, fold_free);
	g_clear_pointer(&export->seam, seam_free);
	g_queue_clear_full(&export->files, (GDestroyNotify)trace_file_free);
	g_queue_unlink(&export->daemon->exports, &export->link);
	store_free(&export->store);
	store_init(&export->store);
}

static bool is_file_full(void *context)
{
	const struct export *export = context;

	return !export->orphaned &&
	       trace_file_size(last_file(export)) + FILE_END_ROOM >= export->rotate_size;
}

static struct sink *turn_file(void *context)
{
	struct export *export = context;
	struct totals totals = seam_totals(export->seam);

	trace_file_finish(last_file(export), &totals);
	g_queue_push_tail(&export->files,
			  trace_file_new(&last_file(export)->options, wake, export));
	return format_sink(last_file(export)->format);
}

static size_t piece_size(const struct export *export)
{
	return export->rotate_size ? MIN(export->rotate_size / 4, PIECE_WORTH_WRITING)
				   : PIECE_WORTH_WRITING;
}

static bool can_encode(const struct export *export)
{
	/* How far a compressed file has got shows only when a piece is taken. */
	size_t most = export->rotate_size ? MIN(export->rotate_size / 4, PIECE_MOST) : PIECE_MOST;

	return !last_file(export)->is_finished && (!export->merged || export->ending) &&
	       export->files.length == 1 && format_pending(last_file(export)->format) < most;
}

static void encode(struct export *export)
{
	for (int i = 0; i < SLICES_PER_TURN && can_encode(export); i++) {
		export->merged = merge_slice(&export->store, export->nesting, export->until);
		if (export->merged && export->ending) {
			struct totals totals;

			if (export->until != UINT64_MAX)
				nesting_end_states(export->nesting, export->until);
			nesting_finish(export->nesting);
			totals = export->seam ? seam_totals(export->seam) : totals_so_far(export);
			trace_file_finish(last_file(export), &totals);
		} else if (export->merged && trace_file_is_due(last_file(export))) {
			nesting_advance(export->nesting, export->until);
		}
	}

	if (export->fold && !last_file(export)->is_finished && export->until >= export->sums_due) {
		export->sums_due = export->until + NS_PER_S;
		fold_flush(export->fold);
	}
}

static void conclude(struct export *export, const char *error)
{
	export->error = g_strdup(error);
	release(export);
	export->owner.done(export->owner.context, export);
}

static void work(struct export *export)
{
	struct trace_file *file = first_file(export);

	if (!file->output && !file->is_done) {
		if (export->orphaned) {
			conclude(export, "nobody is left to open the next file");
		} else if (!export->asked_for_file) {
			export->asked_for_file = true;
			export->owner.file(export->owner.context, export, file);
		}
		return;
	}

	/* The header goes out alone, so that even a disk that is nearly full gets a valid trace. */
	if (export->started && !file->is_done)
		encode(export);
	export->started = true;
	trace_file_flush(file, piece_size(export));
	if (!file->is_done) {
		if (can_encode(export))
			wake(export);
		return;
	}

	if (export->owner.file)
		export->owner.file(export->owner.context, export, file);
	if (file->error || export->files.length == 1) {
		conclude(export, file->error);
		return;
	}
	export->bytes += file->bytes;
	trace_file_free(g_queue_pop_head(&export->files));
	wake(export);
}

static int on_work(sd_event_source *source, void *userdata)
{
	struct daemon *daemon = userdata;

	(void)source;
	/* One at a time from the front, since a `done` may free or add others. */
	for (unsigned n = daemon->exports.length; n > 0 && daemon->exports.head; n--) {
		GList *link = g_queue_pop_head_link(&daemon->exports);

		g_queue_push_tail_link(&daemon->exports, link);
		work(link->data);
	}
	return 0;
}

int exports_setup(struct daemon *daemon)
{
	int r = sd_event_add_defer(daemon->event, &daemon->export_work, on_work, daemon);

	/* Draining comes first: a session's queue is longer than a region. */
	return r < 0 ? r
		     : sd_event_source_set_priority(daemon->export_work, SD_EVENT_PRIORITY_IDLE);
}

struct sink *export_sink(struct export *export)
{
	return export->fold   ? fold_sink(export->fold)
	       : export->seam ? seam_sink(export->seam)
			      : format_sink(last_file(export)->format);
}

struct export *export_new(struct daemon *daemon, struct destination *destination,
			  const struct export_stages *stages, const struct export_owner *owner)
{
	struct export *export = g_new(struct export, 1);
	struct filter filter = stages->filter;

	*export = (struct export){
		.daemon = daemon,
		.link.data = export,
		.owner = *owner,
		.name = g_steal_pointer(&destination->name),
		.categories = g_strdup(filter.categories),
		.process_glob = g_strdup(filter.process_glob),
		.rotate_size = stages->rotate_size,
		.merged = true,
	};
	g_queue_push_tail(&export->files, trace_file_new(&destination->format, wake, export));
	if (destination->fd >= 0)
		trace_file_open(first_file(export), daemon->outputs, destination->fd, export->name);

	if (stages->rotate_size)
		export->seam = seam_new(&(struct seam_files){ is_file_full, turn_file, export },
					export_sink(export));
	if (stages->fold)
		export->fold = fold_new(stages->fold, export_sink(export));
	filter.categories = export->categories;
	filter.process_glob = export->process_glob;
	export->nesting = nesting_new(export_sink(export), &filter);
	nesting_gauge_heaps(export->nesting);

	store_init(&export->store);
	g_queue_push_tail_link(&daemon->exports, &export->link);
	wake(export);
	return export;
}

void export_free(struct export *export)
{
	if (!export)
		return;

	release(export);
	store_free(&export->store);
	g_free(export->categories);
	g_free(export->process_glob);
	g_free(export->error);
	g_free(export->name);
	g_free(export);
}

void export_advance(struct export *export, uint64_t time)
{
	export->until = time;
	export->merged = false;
	wake(export);
}

void export_end(struct export *export, uint64_t until)
{
	export->ending = true;
	export_advance(export, until);
}

bool export_open_file(struct export *export, int fd, const char *name)
{
	if (!export->nesting || !export->asked_for_file)
		return false;

	export->asked_for_file = false;
	trace_file_open(first_file(export), export->daemon->outputs, fd, name);
	wake(export);
	return true;
}

void export_orphan(struct export *export)
{
	export->orphaned = true;
	wake(export);
}
