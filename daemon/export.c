#include "daemon/export.h"

#include <unistd.h>

#include "daemon/output.h"
#include "proto/event/merge.h"

enum {
	PIECE_WORTH_WRITING = 256 * 1024,
	PIECE_MOST = 2 * 1024 * 1024, /* encoding pauses here until the output is free */
	SLICES_PER_TURN = 4,
};

/* How far a file may lag, and so what a crash of the daemon may cost it. */
#define FILE_FLUSH_INTERVAL_NS (100 * NS_PER_MS)

void destination_clear(struct destination *destination)
{
	if (destination->name)
		close(destination->fd);
	g_clear_pointer(&destination->name, g_free);
}

static void wake(struct export *export)
{
	(void)sd_event_source_set_enabled(export->daemon->export_work, SD_EVENT_ONESHOT);
}

struct totals export_totals(const struct export *export)
{
	return export->nesting ? nesting_totals(export->nesting) : export->totals;
}

static void release(struct export *export)
{
	export->totals = export_totals(export);
	/* In this order, since the nesting tells the encoder about all that goes. */
	g_clear_pointer(&export->nesting, nesting_free);
	g_clear_pointer(&export->format, format_free);
	if (export->link.data)
		g_queue_unlink(&export->daemon->exports, &export->link);
	export->link.data = NULL;
}

static void conclude(struct export *export, int error, bool is_valid)
{
	int close_error = output_free(g_steal_pointer(&export->output));

	if (error || close_error) {
		g_autofree char *size = g_format_size_full(export->bytes, G_FORMAT_SIZE_IEC_UNITS);
		g_autofree char *kept =
			is_valid && export->bytes > 0
				? g_strdup_printf(" (the first %s are a valid trace)", size)
				: g_strdup("");

		export->error = g_strdup_printf("cannot write %s: %s%s", export->name,
						g_strerror(error ? error : close_error), kept);
	}
	release(export);
	store_free(&export->store);
	store_init(&export->store);
	export->done(export->context, export);
}

static void on_written(void *context, GString *piece, size_t written, int error)
{
	struct export *export = context;
	size_t whole = error ? format_whole_prefix(export->format, piece->str, written) : written;

	export->spare = g_string_truncate(piece, 0);
	if (error) {
		bool is_valid = output_take_back(export->output, written - whole);

		export->bytes += is_valid ? whole : written;
		conclude(export, error, is_valid);
		return;
	}

	export->bytes += written;
	wake(export);
}

static bool can_encode(const struct export *export)
{
	return !export->finished && (!export->merged || export->ending) &&
	       format_pending(export->format) < PIECE_MOST;
}

static void encode(struct export *export)
{
	for (int i = 0; i < SLICES_PER_TURN && can_encode(export); i++) {
		export->merged = merge_slice(&export->store, export->nesting, export->until);
		if (export->merged && export->ending) {
			struct totals totals;

			nesting_finish(export->nesting);
			totals = nesting_totals(export->nesting);
			format_finish(export->format, &totals);
			export->finished = true;
		}
	}
}

/* Returns an errno if a write could not be started. */
static int flush(struct export *export)
{
	uint64_t now = clock_now();
	GString *piece;
	int error;

	if (!export->finished) {
		if (export->merged && now >= export->flush_due)
			nesting_advance(export->nesting, export->until);
		if (format_pending(export->format) <
		    (now >= export->flush_due ? 1 : PIECE_WORTH_WRITING))
			return 0;
	}

	export->last_piece_taken = export->finished;
	export->flush_due = now + export->flush_interval;
	piece = format_take(export->format, g_steal_pointer(&export->spare));
	error = piece->len > 0 ? output_write(export->output, piece) : 0;
	if (!output_is_busy(export->output))
		export->spare = piece;
	return error;
}

static void work(struct export *export)
{
	int error = 0;

	/* The header goes out alone, so that even a disk that is nearly full gets a valid trace. */
	if (export->flush_due > 0)
		encode(export);
	if (!output_is_busy(export->output) && !export->last_piece_taken)
		error = flush(export);
	export->flush_due = MAX(export->flush_due, 1);

	if (error || (export->last_piece_taken && !output_is_busy(export->output)))
		conclude(export, error, true);
	else if (can_encode(export))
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

struct export *export_new(struct daemon *daemon, struct destination *destination,
			  const struct filter *filter, export_done *done, void *context)
{
	struct export *export = g_new(struct export, 1);
	enum format_kind kind = destination->format.kind;
	struct filter own = *filter;

	*export = (struct export){
		.daemon = daemon,
		.link.data = export,
		.name = g_steal_pointer(&destination->name),
		.done = done,
		.context = context,
		.categories = g_strdup(filter->categories),
		.process_glob = g_strdup(filter->process_glob),
		.format = format_new(&destination->format),
		.output = output_new(daemon->outputs, destination->fd, kind == FORMAT_ATRACE,
				     on_written, export),
		.spare = g_string_new(""),
		.flush_interval = kind <= FORMAT_CHROME_JSON ? FILE_FLUSH_INTERVAL_NS : 0,
		.merged = true,
	};
	own.categories = export->categories;
	own.process_glob = export->process_glob;
	export->nesting = nesting_new(format_sink(export->format), &own);
	store_init(&export->store);
	g_queue_push_tail_link(&daemon->exports, &export->link);
	wake(export);
	return export;
}

void export_free(struct export *export)
{
	if (!export)
		return;

	(void)output_free(export->output);
	release(export);
	store_free(&export->store);
	if (export->spare)
		g_string_free(export->spare, true);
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
