#include "client/tracectl/series.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/tracectl/connection.h"
#include "client/tracectl/message.h"
#include "client/tracectl/summary.h"

struct kept_file {
	struct stat status;
	char path[];
};

int series_open(struct series *series, const struct arguments *arguments, struct output *folder)
{
	*series = (struct series){ .arguments = arguments, .current = OUTPUT_CLOSED };
	if (g_mkdir_with_parents(arguments->output, 0777) < 0 ||
	    access(arguments->output, W_OK | X_OK) < 0)
		return fail(-errno, "cannot write files in %s: %s; name a folder with -o",
			    arguments->output, g_strerror(errno));

	output_describe_folder(folder, arguments);
	return 0;
}

static int open_next(struct series *series, const char *daemon_folder, char *session)
{
	Control__Request request = request_new(CONTROL__REQUEST__COMMAND__NEXT_FILE, session);
	g_autoptr(Control__Reply) reply = nullptr;
	struct connection connection;
	int r = output_open_in_folder(&series->current, series->arguments, ++series->opened);

	request.output = &series->current.request;
	if (r == 0)
		r = connection_open(&connection, daemon_folder, &request, series->current.fd);
	if (r < 0)
		return r;

	r = connection_wait(&connection, PATIENCE_STOPPING, &reply);
	connection_close(&connection);
	return r < 0 ? r : reply_check(reply);
}

/* Only if the name still stands for the file as we left it: somebody may have saved another there.
 */
static void delete_oldest(struct series *series)
{
	g_autofree struct kept_file *file = g_queue_pop_head(&series->kept);
	struct stat now;

	if (lstat(file->path, &now) == 0 && now.st_dev == file->status.st_dev &&
	    now.st_ino == file->status.st_ino && now.st_size == file->status.st_size &&
	    now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
	    now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec && unlink(file->path) < 0)
		say("cannot delete %s: %s", file->path, g_strerror(errno));
}

static void keep_current(struct series *series)
{
	const char *path = series->current.name;
	struct kept_file *file;

	(void)output_commit(&series->current);
	series->written++;
	if (!GIVEN(series->arguments, KEEP))
		return;

	file = g_malloc0(sizeof(*file) + strlen(path) + 1);
	stpcpy(file->path, path);
	(void)fstat(series->current.fd, &file->status);
	g_queue_push_tail(&series->kept, file);
	if (series->kept.length > series->arguments->keep)
		delete_oldest(series);
}

int series_take_notice(struct series *series, const char *daemon_folder,
		       const Control__Reply *reply)
{
	const Control__Written *written = reply->written;

	if (!written)
		return reply_session(reply)
			       ? open_next(series, daemon_folder, reply_session(reply)->name)
			       : -EBADMSG;
	if (!series->current.name)
		return -EBADMSG;

	if (reply->error) {
		say("%s", reply->error);
		output_keep_partial(&series->current);
		series->failed = true;
	} else {
		if (reply->notice->reason)
			say("saved %s for %s: %s, %" PRIu64 " events, %" PRIu64 " lost",
			    series->current.name, reply->notice->reason,
			    phrase_size(written->bytes).text, written->events, written->lost);
		keep_current(series);
	}
	output_close(&series->current);
	return 0;
}

int series_conclude(struct series *series, const Control__Reply *reply)
{
	const Control__Session *session = reply_session(reply);
	g_autofree char *idle_rules = session ? summary_idle_rules(session) : nullptr;
	g_autoptr(GString) line = g_string_new(nullptr);

	if (!session || (reply->error && !series->failed))
		return fail(-EREMOTEIO, "%s",
			    reply->error ? reply->error : "the daemon gave no summary");

	summary_stopped_by_itself(session);
	summary_sched(session);
	if (session->events == 0)
		summary_explain_no_events(series->arguments, session, false);
	else if (idle_rules)
		say("%s", idle_rules);

	g_string_printf(line, "wrote %" PRIu64 " file%s in %s", series->written,
			series->written == 1 ? "" : "s", series->arguments->output);
	if (GIVEN(series->arguments, KEEP) && series->written > series->kept.length)
		g_string_append_printf(line, " and kept the last %u", series->kept.length);
	if (session->has_matches)
		g_string_append_printf(
			line, ": %" PRIu64 " matches, %" PRIu64 " skipped by the rate limit, among",
			session->matches, session->matches_skipped);
	else
		g_string_append_printf(line, ": %s,", phrase_size(session->bytes).text);
	say("%s %" PRIu64 " events from %s, %" PRIu64 " lost", line->str,
	    session->events + session->overwritten,
	    phrase_processes(reply->written ? reply->written->processes : session->processes_seen)
		    .text,
	    session->lost);
	return series->failed ? -EIO : 0;
}

void series_clear(struct series *series)
{
	if (!series->arguments)
		return;

	output_keep_partial(&series->current);
	output_close(&series->current);
	g_queue_clear_full(&series->kept, g_free);
}
