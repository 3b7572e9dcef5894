#include "client/tracectl/recording.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "client/tracectl/malloc_tap.h"
#include "client/tracectl/message.h"
#include "client/tracectl/signals.h"
#include "client/tracectl/summary.h"
#include "shm/functions.h"
#include "shm/heap_record.h"
#include "shm/patterns.h"

int recording_open(struct recording *recording, const struct arguments *arguments)
{
	int r;

	*recording = (struct recording){ .arguments = arguments,
					 .file = ATTACHED_IDLE,
					 .systrace = ATTACHED_IDLE };
	r = watcher_launch(&recording->watcher, arguments, true);
	if (r == 0 && GIVEN(arguments, SYSTRACE))
		r = output_open_trace_marker(&recording->systrace.output);
	if (r < 0 || !series_is_wanted(arguments))
		return r < 0 ? r : output_open(&recording->file.output, arguments);

	recording->file.series = &recording->series;
	return series_open(&recording->series, arguments, &recording->file.output);
}

/* The daemon writes to the tap in place of the file, and leaves compression to it. */
static int start_with_tap(struct recording *recording, const char *folder, char *name,
			  Control__Options options)
{
	struct attached *file = &recording->file;
	struct output output = file->output, inlet = OUTPUT_CLOSED;
	int r;

	recording->tap = malloc_tap_start(recording->arguments, &output, &inlet);
	if (!recording->tap)
		return -EMFILE;

	options.has_compress_packets = false;
	file->output = inlet;
	r = attached_start(file, folder, name, &options);
	output_close(&file->output);
	file->output = output;
	return r;
}

/* The daemon knows neither the size of the file nor whether it could be written. */
static int finish_tap(struct recording *recording)
{
	Control__Written *written =
		recording->file.reply ? recording->file.reply->written : nullptr;
	uint64_t size;

	return recording->tap ? malloc_tap_finish(g_steal_pointer(&recording->tap),
						  written ? &written->bytes : &size)
			      : 0;
}

static void require_category(GString *patterns, const char *category)
{
	if (!patterns_match(patterns->str, category))
		g_string_append_printf(patterns, ",%s", category);
}

int recording_start(struct recording *recording, const char *folder, bool lossless)
{
	const struct arguments *arguments = recording->arguments;
	Control__Options options = arguments_session_options(
		arguments, !GIVEN(arguments, MODE) && !GIVEN(arguments, SAVE_ON));
	g_autofree char *name = attached_name(arguments, "record");
	g_autofree char *systrace_name = g_strdup_printf("systrace-%d", (int)getpid());
	g_autoptr(GString) categories = g_string_new(options.categories);
	int r;

	if (GIVEN(arguments, HEAP))
		require_category(categories, HEAP_CATEGORY);
	if (GIVEN(arguments, FUNCTIONS)) {
		require_category(categories, FUNCTION_CATEGORY);
		require_category(categories, FUNCTION_WAIT_CATEGORY);
	}
	options.categories = categories->str;
	options.has_lossless = options.lossless = lossless;
	r = GIVEN(arguments, HEAP) ? start_with_tap(recording, folder, name, options)
				   : attached_start(&recording->file, folder, name, &options);
	if (r == 0)
		watcher_serve(&recording->watcher, folder, name);
	if (r < 0 || !GIVEN(arguments, SYSTRACE))
		return r;

	options.mode = CONTROL__OPTIONS__MODE__STREAM;
	options.has_compress_packets = options.has_rotate_size = options.has_sched = false;
	options.n_rules = 0;
	return attached_start(&recording->systrace, folder, systrace_name, &options);
}

bool recording_is_running(const struct recording *recording)
{
	return attached_fd(&recording->file) >= 0;
}

static void finish_systrace(struct recording *recording)
{
	struct attached *systrace = &recording->systrace;
	const char *failure;

	if (attached_fd(systrace) < 0)
		return;
	if (attached_stop(systrace) < 0) {
		recording->failed = true;
		return;
	}

	failure = summary_failure(systrace->reply);
	if (failure) {
		say("%s; --systrace needs tracing_on beside that file to be 1", failure);
		recording->failed = true;
	} else if (systrace->reply->written && systrace->reply->written->lost > 0) {
		say("%s missed events: %" PRIu64 "; choose fewer with -c", systrace->output.name,
		    systrace->reply->written->lost);
	}
}

void recording_finish(struct recording *recording)
{
	struct attached *file = &recording->file;
	int r;

	if (!recording_is_running(recording))
		return;

	r = attached_stop(file);
	if (finish_tap(recording) < 0 || r < 0) {
		/* Whatever kept the daemon from answering would do so again. */
		attached_clear(&recording->systrace);
		output_keep_partial(&file->output);
		recording->failed = true;
		return;
	}
	finish_systrace(recording);
	if ((file->series ? series_conclude(file->series, file->reply)
			  : summary_conclude(recording->arguments, file->reply, &file->output)) < 0)
		recording->failed = true;
	/* A reader of the trace need not wait for a command that goes on. */
	output_close(&file->output);
}

struct signalfd_siginfo recording_wait(struct recording *recording, int timeout_ms)
{
	struct pollfd watched[] = {
		{ .fd = attached_fd(&recording->file), .events = POLLIN },
		{ .fd = attached_fd(&recording->systrace), .events = POLLIN },
		{ .fd = signals_fd(), .events = POLLIN },
	};
	struct signalfd_siginfo signal;

	(void)poll(watched, G_N_ELEMENTS(watched), timeout_ms);
	signal = signals_take();
	if (watched[0].revents && attached_hear(&recording->file))
		recording_finish(recording);
	else if (watched[1].revents)
		finish_systrace(recording);
	return signal;
}

void recording_clear(struct recording *recording)
{
	if (recording->tap)
		(void)malloc_tap_finish(recording->tap, nullptr);
	attached_clear(&recording->systrace);
	attached_clear(&recording->file);
	watcher_leave(&recording->watcher);
	series_clear(&recording->series);
}
