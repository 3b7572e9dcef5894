#include "client/tracectl/malloc_tap.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/tracectl/message.h"
#include "client/tracectl/symbols.h"
#include "proto/heap/malloc_annotate.h"
#include "proto/output/format.h"

enum {
	PIPE_SIZE = 1 << 20,
	READ_SIZE = 1 << 16,
	PIECE_SIZE = 1 << 18,
};

struct malloc_tap {
	const struct arguments *arguments;
	const char *name; /* the file's */
	int input, output, stop;
	GThread *thread;

	/* The thread's, until it is joined. */
	struct format *format; /* only compresses: the packets are the daemon's */
	struct malloc_annotator *annotator;
	struct symbols *symbols;
	GString *piece;
	uint64_t size;
	int write_error;
	char buffer[READ_SIZE];
};

static char *name_caller(void *symbols, const struct malloc_module *module, uint64_t address)
{
	/* A call may be a function's last instruction. */
	return symbols_name(symbols, module->path, module->build_id, address - 1);
}

static void write_piece(struct malloc_tap *tap)
{
	tap->piece = format_take(tap->format, g_string_truncate(tap->piece, 0));
	tap->size += tap->piece->len;
	if (!tap->write_error)
		tap->write_error = -output_write(tap->output, tap->piece);
}

/* Returns false at the end. */
static bool take_some(struct malloc_tap *tap)
{
	struct pollfd watched[] = { { .fd = tap->input, .events = POLLIN },
				    { .fd = tap->stop, .events = POLLIN } };
	ssize_t size;

	/* In a lull the file catches up, so that little is missing should tracectl be killed. */
	if (poll(watched, G_N_ELEMENTS(watched), format_pending(tap->format) ? 100 : -1) <= 0) {
		write_piece(tap);
		return true;
	}

	size = watched[0].revents ? read(tap->input, tap->buffer, sizeof(tap->buffer)) : 0;
	if (size <= 0 || read_stream_feed(tap->annotator->stream, tap->buffer, (size_t)size) < 0)
		return false;
	if (format_pending(tap->format) >= PIECE_SIZE)
		write_piece(tap);
	return true;
}

static void *pump(void *data)
{
	struct malloc_tap *tap = data;

	while (take_some(tap) && !tap->write_error)
		continue;
	/* After a failure, this ends the session. */
	close(tap->input);
	return nullptr;
}

struct malloc_tap *malloc_tap_start(const struct arguments *arguments, const struct output *file,
				    struct output *ret_inlet)
{
	const struct format_options options = { .kind = FORMAT_PERFETTO,
						.gzip = file->request.gzip,
						.compress_packets =
							file->request.compress_packets };
	int stop = eventfd(0, EFD_CLOEXEC), ends[2];
	struct malloc_tap *tap;

	if (stop < 0 || pipe2(ends, O_CLOEXEC) < 0) {
		say("cannot start --heap: %s; raise the limit on open files", g_strerror(errno));
		if (stop >= 0)
			close(stop);
		return nullptr;
	}
	(void)fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
	output_adopt(ret_inlet, ends[1], file->request.name);

	tap = g_new0(struct malloc_tap, 1);
	tap->arguments = arguments;
	tap->name = file->name;
	tap->output = file->fd;
	tap->input = ends[0];
	tap->stop = stop;
	tap->format = format_new(&options);
	g_string_truncate(format_out(tap->format), 0);
	tap->symbols = symbols_new();
	tap->annotator =
		malloc_annotator_new(format_encoder(tap->format), name_caller, tap->symbols);
	tap->piece = g_string_new(nullptr);
	tap->thread = g_thread_new("symbols", pump, tap);
	return tap;
}

static void say_what_was_seen(const struct malloc_tap *tap)
{
	const struct malloc_profile *profile = tap->annotator->profile;
	const char *command = tap->arguments->operands[0];

	if (profile->n_images == 0)
		say("no program under %s was recorded with --heap; it must be dynamically linked, "
		    "not static, and inherit LD_PRELOAD",
		    command);
	else if (profile->total.allocated.count == 0)
		say("%s made no allocation that --heap could see; if its own malloc is linked into "
		    "it, link that as a shared library instead",
		    command);
	else
		say("%" PRIu64
		    " allocations, %s at the peak; 'tracectl heap' lists their call stacks",
		    profile->total.allocated.count, phrase_size(profile->total.peak).text);
}

int malloc_tap_finish(struct malloc_tap *tap, uint64_t *ret_size)
{
	struct read_result result;
	int r;

	(void)eventfd_write(tap->stop, 1);
	g_thread_join(tap->thread);
	r = read_stream_finish(tap->annotator->stream, &result);
	if (r == 0 && !tap->write_error && ret_size)
		say_what_was_seen(tap);
	malloc_annotator_free(tap->annotator);

	if (ret_size) {
		size_t copied = format_pending(tap->format);

		/* The daemon has summed up already, and knows of more losses. */
		format_finish(tap->format, &result.totals);
		g_string_truncate(format_out(tap->format), copied);
		write_piece(tap);
		*ret_size = tap->size;
		if (tap->write_error)
			r = fail(-tap->write_error, "cannot write %s: %s; write elsewhere with -o",
				 tap->name, g_strerror(tap->write_error));
		else if (r < 0)
			say("%s", result.error);
	}

	read_result_clear(&result);
	format_free(tap->format);
	symbols_free(tap->symbols);
	g_string_free(tap->piece, true);
	close(tap->stop);
	g_free(tap);
	return r;
}
