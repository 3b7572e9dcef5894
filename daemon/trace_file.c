#include "daemon/trace_file.h"

#include "shm/clock.h"

/* How far a file may lag, and so what a crash of the daemon may cost it. */
#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)

struct trace_file *trace_file_new(const struct format_options *options, void (*on_progress)(void *),
				  void *context)
{
	struct trace_file *file = g_new(struct trace_file, 1);

	*file = (struct trace_file){
		.format = format_new(options),
		.on_progress = on_progress,
		.context = context,
		.options = *options,
		.spare = g_string_new(""),
	};
	return file;
}

void trace_file_free(struct trace_file *file)
{
	output_free(file->output);
	format_free(file->format);
	if (file->spare)
		g_string_free(file->spare, true);
	g_free(file->name);
	g_free(file->error);
	g_free(file);
}

/* Only the first error counts. */
static void note_error(struct trace_file *file, int error, bool is_valid)
{
	g_autofree char *size = nullptr, *kept = nullptr;

	if (!error || file->error)
		return;

	size = g_format_size_full(file->bytes, G_FORMAT_SIZE_IEC_UNITS);
	kept = is_valid && file->bytes > 0
		       ? g_strdup_printf(" (the first %s are a valid trace)", size)
		       : g_strdup("");
	file->error = g_strdup_printf("cannot write %s: %s%s", file->name, g_strerror(error), kept);
}

static void conclude(struct trace_file *file, int error, bool is_valid)
{
	note_error(file, error, is_valid);
	output_close(file->output);
}

static void take_written(struct trace_file *file, GString *piece, size_t written, int error)
{
	size_t whole = error ? format_whole_prefix(file->format, piece->str, written) : written;
	bool is_valid = !error || output_take_back(file->output, written - whole);

	file->spare = g_string_truncate(piece, 0);
	file->bytes += is_valid ? whole : written;
	if (error)
		conclude(file, error, is_valid);
}

static void on_output_done(void *context, GString *piece, size_t written, int error)
{
	struct trace_file *file = context;

	if (piece) {
		take_written(file, piece, written, error);
	} else {
		note_error(file, error, true);
		output_free(g_steal_pointer(&file->output));
		file->is_done = true;
	}
	file->on_progress(file->context);
}

void trace_file_open(struct trace_file *file, struct outputs *outputs, int fd, const char *name)
{
	file->name = g_strdup(name);
	file->output =
		output_new(outputs, fd, file->options.kind == FORMAT_ATRACE, on_output_done, file);
}

void trace_file_finish(struct trace_file *file, const struct totals *totals)
{
	file->totals = *totals;
	file->totals.heap_records_left_out = format_encoder(file->format)->heap_records_left_out;
	file->totals.states_left_out = format_encoder(file->format)->states_left_out;
	file->is_finished = true;
	format_finish(file->format, totals);
}

bool trace_file_is_due(const struct trace_file *file)
{
	return clock_now() >= file->flush_due;
}

void trace_file_flush(struct trace_file *file, size_t piece_size)
{
	GString *piece;
	int error = 0;

	if (!file->output || output_is_busy(file->output))
		return;

	if (!file->last_piece_taken &&
	    (file->is_finished ||
	     format_pending(file->format) >= (trace_file_is_due(file) ? 1 : piece_size))) {
		file->last_piece_taken = file->is_finished;
		/* The other formats have a reader who is waiting. */
		if (file->options.kind == FORMAT_PERFETTO ||
		    file->options.kind == FORMAT_CHROME_JSON)
			file->flush_due = clock_now() + FLUSH_INTERVAL_NS;

		piece = format_take(file->format, g_steal_pointer(&file->spare));
		file->taken += piece->len;
		error = piece->len > 0 ? output_write(file->output, piece) : 0;
		if (!output_is_busy(file->output))
			file->spare = piece;
	}
	if (error || (file->last_piece_taken && !output_is_busy(file->output)))
		conclude(file, error, true);
}

uint64_t trace_file_size(const struct trace_file *file)
{
	bool is_compressed = file->options.gzip || file->options.compress_packets;

	return file->taken + (is_compressed ? 0 : format_pending(file->format));
}
