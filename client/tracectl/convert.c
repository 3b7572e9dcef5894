/* `tracectl convert`: reads traces and writes them as one. */
#include "client/tracectl/convert.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/tracectl/commands.h"
#include "client/tracectl/input.h"
#include "client/tracectl/message.h"
#include "client/tracectl/output.h"

struct conversion {
	struct output output;
	struct format *format;
	struct convert_stage *stage;
	GString *piece;
	uint64_t bytes;
	int error;
};

static struct sink *start(void *context, const struct encoder_options *found)
{
	struct conversion *conversion = context;
	const Control__Output *request = &conversion->output.request;

	conversion->format = format_new(&(struct format_options){
		.kind = request->format == CONTROL__OUTPUT__FORMAT__CHROME_JSON ? FORMAT_CHROME_JSON
										: FORMAT_PERFETTO,
		.gzip = request->gzip,
		.compress_packets = request->compress_packets,
		.encoder = *found,
	});
	return conversion->stage ? conversion->stage->start(conversion->stage, conversion->format)
				 : format_sink(conversion->format);
}

static int write_pending(struct conversion *conversion)
{
	conversion->piece =
		format_take(conversion->format, g_string_truncate(conversion->piece, 0));
	conversion->bytes += conversion->piece->len;
	return output_write(conversion->output.fd, conversion->piece);
}

static bool on_progress(void *context, uint64_t done, uint64_t total)
{
	enum {
		PIECE_SIZE = 256 * 1024
	};
	struct conversion *conversion = context;

	(void)done;
	(void)total;
	if (conversion->format && format_pending(conversion->format) >= PIECE_SIZE)
		conversion->error = write_pending(conversion);
	return conversion->error == 0;
}

static void summarise(const struct conversion *conversion, const struct read_result *result)
{
	const struct totals *totals = &result->totals;
	g_autoptr(GString) text = g_string_new(nullptr);

	for (unsigned i = 0; i < result->omissions->len; i++) {
		const struct omission *omission =
			&g_array_index(result->omissions, struct omission, i);

		/* `heap -o` has made those anew. */
		if (!conversion->stage || !g_str_has_prefix(omission->what, "heap profile"))
			say("not carried over: %s (%" PRIu64 ")", omission->what, omission->count);
	}
	if (format_encoder(conversion->format)->heap_records_left_out)
		say("not carried over: heap records, which only Perfetto files hold (%" PRIu64 ")",
		    format_encoder(conversion->format)->heap_records_left_out);
	if (format_encoder(conversion->format)->states_left_out)
		say("not carried over: thread states, which only Perfetto files hold (%" PRIu64 ")",
		    format_encoder(conversion->format)->states_left_out);
	if (totals->too_deep)
		say("not carried over: spans nested over %d deep (%" PRIu64 ")", TRACK_DEPTH_MAX,
		    totals->too_deep);

	g_string_printf(text, "%" PRIu64 " events from %s, %" PRIu64 " lost", totals->events,
			phrase_processes(totals->processes).text, totals->lost);
	if (totals->overwritten)
		g_string_append_printf(text, ", %" PRIu64 " overwritten", totals->overwritten);
	say("wrote %s (%s): %s", conversion->output.name, phrase_size(conversion->bytes).text,
	    text->str);
}

static bool replaces_input(const struct output *output, char *const *paths)
{
	struct stat replaced, input;

	if (!output->replaced || fstat(output->replaced_fd, &replaced) < 0)
		return false;
	for (; *paths; paths++)
		if ((g_str_equal(*paths, "-") ? fstat(STDIN_FILENO, &input)
					      : stat(*paths, &input)) == 0 &&
		    input.st_dev == replaced.st_dev && input.st_ino == replaced.st_ino)
			return true;
	return false;
}

/* A mistyped filter must not empty the trace that it was meant to cut. */
static int check_not_empty(const struct arguments *arguments, const struct output *output,
			   const struct read_result *result)
{
	bool is_filtered = arguments->given & FILTER_OPTIONS;

	if (result->totals.events > 0 || (!is_filtered && result->omissions->len == 0))
		return 0;
	if (replaces_input(output, arguments->operands))
		return fail(-ENODATA, "no event %s, so %s is left as it was",
			    is_filtered ? "passes the filters" : "can be carried over",
			    output->name);
	if (is_filtered)
		say("no events: none passed the filters; 'tracectl report' shows what there is");
	return 0;
}

static int convert(struct conversion *conversion, const struct arguments *arguments,
		   struct read_result *result)
{
	struct read_options options = input_options(arguments);
	struct output *output = &conversion->output;
	int r;

	options.start = start;
	options.progress = on_progress;
	options.context = options.progress_context = conversion;
	r = input_read(arguments->operands, &options, nullptr, result);
	if (r == 0)
		r = check_not_empty(arguments, output, result);
	if (r == 0 && conversion->stage)
		conversion->stage->finish(conversion->stage);
	if (r == 0) {
		format_finish(conversion->format, &result->totals);
		conversion->error = write_pending(conversion);
	}
	/* The file that it replaces may be the only other copy. */
	if (r == 0 && conversion->error == 0 && output->replaced && fsync(output->fd) < 0)
		conversion->error = -errno;

	if (conversion->error < 0)
		return fail(conversion->error, "cannot write %s: %s", output->name,
			    g_strerror(-conversion->error));
	if (r == -ECANCELED)
		say("interrupted; %s is not written", output->name);
	return r < 0 ? r : output_commit(output);
}

int convert_files(const struct arguments *arguments, struct convert_stage *stage)
{
	struct conversion conversion = { .output = OUTPUT_CLOSED,
					 .stage = stage,
					 .piece = g_string_new(nullptr) };
	struct read_result result = { .error = nullptr };
	int r = output_open(&conversion.output, arguments);

	if (r == 0)
		r = convert(&conversion, arguments, &result);
	if (r == 0)
		summarise(&conversion, &result);

	read_result_clear(&result);
	format_free(conversion.format);
	g_string_free(conversion.piece, true);
	output_close(&conversion.output);
	return r;
}

int command_convert(const struct arguments *arguments)
{
	return convert_files(arguments, nullptr) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const char *convert_problem(const struct arguments *arguments)
{
	return arguments->operands ? nullptr
				   : "convert needs a trace to read: a FILE, or - for a pipe";
}
