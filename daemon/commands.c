#include "daemon/commands.h"

#include <fcntl.h>

#include "daemon/manager.h"
#include "daemon/poll.h"
#include "daemon/report.h"
#include "proto/control/wire.h"
#include "shm/patterns.h"

struct command {
	struct connection *connection;
	Control__Request *request;
	const char *name;        /* of the session */
	char *option;            /* that picks it, for messages */
	struct session *session; /* or nullptr */
	struct destination destination;
};

#define refuse(command, ...) (report_error((command)->connection, __VA_ARGS__), false)

static bool check_categories(struct command *command, const char *categories)
{
	const char *problem = patterns_problem(categories ? categories : "");

	return !problem || refuse(command, "bad list of categories: %s", problem);
}

static bool is_series(const Control__Options *options)
{
	return options->rotate_size > 0 || options->n_rules > 0;
}

static bool take_destination(struct command *command)
{
	static const enum format_kind kinds[] = {
		[CONTROL__OUTPUT__FORMAT__PERFETTO] = FORMAT_PERFETTO,
		[CONTROL__OUTPUT__FORMAT__CHROME_JSON] = FORMAT_CHROME_JSON,
		[CONTROL__OUTPUT__FORMAT__LINES] = FORMAT_LINES,
		[CONTROL__OUTPUT__FORMAT__JSON_LINES] = FORMAT_JSON_LINES,
		[CONTROL__OUTPUT__FORMAT__ATRACE] = FORMAT_ATRACE,
	};
	const Control__Output *output = command->request->output;
	const Control__Options *options = command->request->options;
	bool is_folder = command->request->command == CONTROL__REQUEST__COMMAND__START && options &&
			 is_series(options);
	int fd = is_folder ? -1 : command->connection->passed_fd;

	if (!output)
		return true;
	if ((unsigned)output->format >= G_N_ELEMENTS(kinds))
		return refuse(command, "the daemon does not know that format; upgrade it");
	if (!is_folder && (fd < 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY))
		return refuse(command, "cannot write %s: it is not open for writing", output->name);

	if (!is_folder)
		command->connection->passed_fd = -1;
	command->destination = (struct destination){
		fd,
		g_strdup(output->name),
		{ .kind = kinds[output->format],
		  .gzip = output->gzip,
		  .compress_packets = output->compress_packets },
	};
	return true;
}

static bool need_session(struct command *command)
{
	return command->session ||
	       refuse(command, "there is no session '%s'; start one with: tracectl start%s",
		      command->name, command->option);
}

static bool need_buffer(struct command *command)
{
	const struct session *session = command->session;

	return session->buffer || refuse(command,
					 "session '%s' streams to %s and has no buffer; complete "
					 "that file with: tracectl stop%s",
					 command->name, session->export->name, command->option);
}

static bool may_replace(struct command *command)
{
	const struct session *old = command->session;

	if (!old)
		return true;
	if (session_is_running(old))
		return refuse(command,
			      "session '%s' is already running; stop it with: tracectl stop%s, "
			      "or pick another name with -s",
			      command->name, command->option);
	if (!old->is_complete)
		return refuse(command,
			      "session '%s' is still writing its output; wait, or give it up with: "
			      "tracectl clear%s",
			      command->name, command->option);
	if (old->buffer && !old->dumped && old->events + old->lost > 0)
		return refuse(command,
			      "session '%s' holds a trace that was never dumped; save it with: "
			      "tracectl dump%s, or discard it with: tracectl clear%s",
			      command->name, command->option, command->option);
	return true;
}

/* Fills in the size, too. */
static bool check_size(struct command *command, Control__Options *options)
{
	struct connection *connection = command->connection;
	uint64_t room =
		sessions_free_memory(connection->daemon, &connection->peer, command->session);
	g_autofree char *room_text = g_format_size_full(room, G_FORMAT_SIZE_IEC_UNITS);
	bool is_endless = options->mode == CONTROL__OPTIONS__MODE__ENDLESS;

	if (!options->has_buffer_size)
		options->buffer_size =
			is_endless ? user_memory_limit(&connection->peer) : SESSION_BUFFER_DEFAULT;
	options->has_buffer_size = true;

	if (options->buffer_size < SESSION_BUFFER_MIN)
		return refuse(command, "the buffer is too small; give -b at least 64K");
	if ((is_endless ? SESSION_BUFFER_MIN : options->buffer_size) > room)
		return refuse(command,
			      "the buffer is larger than the %s left of your memory limit; "
			      "give -b a smaller size, or clear another session",
			      room_text);
	return true;
}

static bool check_series(struct command *command, const Control__Options *options)
{
	bool is_stream = options->mode == CONTROL__OPTIONS__MODE__STREAM;

	if (!command->request->attached || !command->destination.name ||
	    (options->rotate_size > 0 && (!is_stream || options->rotate_size < ROTATE_SIZE_MIN)) ||
	    (options->n_rules > 0 && options->mode != CONTROL__OPTIONS__MODE__RING))
		return refuse(command, "the request's mode and folder do not go together");
	if (options->n_rules > RULES_MAX)
		return refuse(command, "a session takes at most %d rules", RULES_MAX);

	for (size_t i = 0; i < options->n_rules; i++)
		if (strlen(options->rules[i]->text) > RULE_TEXT_MAX ||
		    (options->rules[i]->name &&
		     (strlen(options->rules[i]->name) > RULE_TEXT_MAX ||
		      !g_utf8_validate(options->rules[i]->name, -1, nullptr))))
			return refuse(command, "a rule is at most %d bytes of UTF-8",
				      RULE_TEXT_MAX);
	return true;
}

/* They would be ignored, and some cannot even be copied. */
static bool has_unknown_fields(const Control__Options *options)
{
	for (size_t i = 0; i < options->n_rules; i++)
		if (options->rules[i]->base.n_unknown_fields > 0)
			return true;
	return options->base.n_unknown_fields > 0;
}

static bool check_options(struct command *command, Control__Options *options)
{
	bool has_output = command->destination.name;

	if (!options || (unsigned)options->mode > CONTROL__OPTIONS__MODE__ENDLESS ||
	    (options->mode == CONTROL__OPTIONS__MODE__STREAM
		     ? !has_output
		     : has_output && !command->request->attached))
		return refuse(command, "the request's mode and output do not go together");
	if (has_unknown_fields(options))
		return refuse(command, "the daemon does not know one of the options; upgrade it");
	if (options->sched && command->request->own_pid != command->connection->peer.pid)
		return refuse(command,
			      "--sched needs a tracectl in the daemon's pid namespace; run it "
			      "there, or use 'tracectl record --sched COMMAND' or --cpu-time");
	if (options->lossless && !command->connection->daemon->is_private)
		return refuse(command, "only 'tracectl record COMMAND' may make programs wait");
	if (options->duration_ns > INT64_MAX || options->min_duration_ns > INT64_MAX)
		return refuse(command, "the duration is too long");
	return check_categories(command, options->categories) &&
	       (!options->fold || check_categories(command, options->fold)) &&
	       (!is_series(options) || check_series(command, options)) &&
	       check_size(command, options);
}

static void wait_for(struct connection *connection, struct session *session)
{
	connection->awaited = session;
	g_queue_push_tail(&session->waiters, connection);
}

static bool run_start(struct command *command)
{
	struct connection *connection = command->connection;
	struct daemon *daemon = connection->daemon;
	struct session *session;
	struct charge charge;

	if (daemon->exiting)
		return refuse(command, "the daemon is shutting down; try again");
	if (!may_replace(command) || !check_options(command, command->request->options))
		return false;

	if (command->session)
		session_free(command->session);
	if (!charge_take(daemon, connection->peer.uid, RESOURCE_SESSIONS, &charge))
		return refuse(command, "you have reached the limit of %u sessions; clear one first",
			      user_limit(RESOURCE_SESSIONS));

	session = session_start(daemon, &connection->peer, charge, command->name,
				command->request->options, &command->destination);
	connection->started_session = true;
	session->is_attached = connection->is_attached = command->request->attached;
	if (session->is_attached)
		wait_for(connection, session);
	report_session(connection, session, !session->is_attached);
	return true;
}

static void on_dump_done(void *context, struct export *export)
{
	struct connection *connection = context;
	struct session *session = session_find(connection->daemon, connection->peer.uid,
					       connection->dump_reply->sessions[0]->name);

	if (session && session->buffer_id == connection->dump_buffer_id && !export->error)
		session->dumped = true;
	report_dump(connection, export);
}

static struct filter filter_of(const Control__Filter *asked, const struct session *session)
{
	uint64_t end = session_is_running(session) ? session->daemon->timebase.cut.ns
						   : MIN(session->stopped, session->buffer->until);

	if (!asked)
		return FILTER_ALL;

	return (struct filter){
		.since = MAX(MIN(asked->since_ns, INT64_MAX),
			     asked->has_last_ns ? end - MIN(asked->last_ns, end) : 0),
		.until = asked->has_until_ns ? asked->until_ns : UINT64_MAX,
		.min_duration = MIN(asked->min_duration_ns, INT64_MAX),
		.context = asked->context,
		.group = asked->context_group,
		.categories = asked->categories,
		.pid = asked->pid,
		.process_glob = asked->process_glob,
	};
}

static bool check_dump(struct command *command)
{
	struct connection *connection = command->connection;
	const Control__Filter *filter = command->request->filter;

	if (!need_buffer(command) ||
	    (filter && filter->categories && !check_categories(command, filter->categories)))
		return false;
	if (!command->destination.name)
		return refuse(command, "the request has no output");
	return charge_take(connection->daemon, connection->peer.uid, RESOURCE_DUMPS,
			   &connection->dump_charge) ||
	       refuse(command, "you have reached the limit of %u dumps at once; let one finish",
		      user_limit(RESOURCE_DUMPS));
}

static void start_dump(struct command *command)
{
	struct connection *connection = command->connection;
	struct session *session = command->session;

	session_note_categories_off(session);
	connection->dump_reply = report_prepare_dump(session);
	connection->dump_buffer_id = session->buffer_id;
	connection->dump = session_dump(
		session, &command->destination, filter_of(command->request->filter, session),
		&(struct export_owner){ on_dump_done, nullptr, connection });
}

static bool run_dump(struct command *command)
{
	if (!need_session(command) || !check_dump(command))
		return false;

	if (session_is_running(command->session))
		poll_thoroughly(command->connection->daemon, &command->session->owner, true);
	start_dump(command);
	return true;
}

static bool run_stop(struct command *command)
{
	struct session *session = command->session;
	bool dumps = command->destination.name;

	if (!need_session(command))
		return false;
	if (dumps && session->is_attached)
		return refuse(command, "session '%s' writes its own output; stop it without -o",
			      command->name);
	if (dumps && !check_dump(command))
		return false;

	if (session->is_complete && !dumps) {
		report_session_end(command->connection, session);
		if (session->options->mode == CONTROL__OPTIONS__MODE__STREAM)
			session_free(session);
		return true;
	}

	if (!dumps)
		wait_for(command->connection, session);
	if (session_is_running(session))
		session_stop(session, CONTROL__SESSION__STATE__STOPPED);
	if (dumps)
		start_dump(command);
	return true;
}

static bool run_clear(struct command *command)
{
	struct session *session = command->session;

	if (!need_session(command) || (session_is_running(session) && !need_buffer(command)))
		return false;

	/* The reply says what was thrown away. */
	if (session_is_running(session))
		poll_thoroughly(command->connection->daemon, &session->owner, false);
	report_session(command->connection, session, true);
	if (session_is_running(session))
		session_clear(session);
	else
		session_free(session);
	return true;
}

static bool run_set(struct command *command)
{
	if (!need_session(command) || !check_categories(command, command->request->categories))
		return false;
	if (!session_is_running(command->session))
		return refuse(command,
			      "session '%s' has stopped; to pick categories from it use: tracectl "
			      "dump%s -c",
			      command->name, command->option);

	session_set_categories(command->session, command->request->categories);
	report_session(command->connection, command->session, true);
	return true;
}

static bool run_next_file(struct command *command)
{
	struct export *series = command->session ? session_series(command->session) : nullptr;
	struct destination *file = &command->destination;

	if (!series || !file->name || !export_open_file(series, file->fd, file->name))
		return refuse(command, "session '%s' is not waiting for a file", command->name);

	file->fd = -1;
	report_session(command->connection, command->session, true);
	return true;
}

static bool run_watch(struct command *command)
{
	struct connection *connection = command->connection;
	const struct session *session = command->session;

	if (!session || !session_is_running(session) || !session->watcher ||
	    session->watcher->connection)
		return refuse(command, "session '%s' is not waiting for context switches",
			      command->name);

	watcher_connect(session->watcher, connection);
	return true;
}

static bool run_status(struct command *command)
{
	poll_thoroughly(command->connection->daemon, &command->connection->peer, false);
	report_status(command->connection);
	return true;
}

bool commands_may_drain(const Control__Request *request)
{
	return request->command != CONTROL__REQUEST__COMMAND__NEXT_FILE &&
	       request->command != CONTROL__REQUEST__COMMAND__WATCH;
}

void commands_run(struct connection *connection, Control__Request *request)
{
	static bool (*const handlers[])(struct command *) = {
		[CONTROL__REQUEST__COMMAND__START] = run_start,
		[CONTROL__REQUEST__COMMAND__STOP] = run_stop,
		[CONTROL__REQUEST__COMMAND__DUMP] = run_dump,
		[CONTROL__REQUEST__COMMAND__CLEAR] = run_clear,
		[CONTROL__REQUEST__COMMAND__SET] = run_set,
		[CONTROL__REQUEST__COMMAND__STATUS] = run_status,
		[CONTROL__REQUEST__COMMAND__NEXT_FILE] = run_next_file,
		[CONTROL__REQUEST__COMMAND__WATCH] = run_watch,
	};
	struct command command = { .connection = connection,
				   .request = request,
				   .name = request->session ? request->session : "default" };

	if (request->version != CONTROL_VERSION ||
	    (unsigned)request->command >= G_N_ELEMENTS(handlers)) {
		report_error(
			connection,
			"this tracectl does not match the daemon, which is version " TRACEDD_VERSION
			"; restart the daemon or use the tracectl that came with it");
		return;
	}
	if (!session_name_is_valid(command.name)) {
		report_error(connection, "a session's name is 1 to %d letters, digits or ._@-",
			     SESSION_NAME_MAX);
		return;
	}

	command.option = g_str_equal(command.name, "default")
				 ? g_strdup("")
				 : g_strconcat(" -s ", command.name, nullptr);
	command.session = session_find(connection->daemon, connection->peer.uid, command.name);
	if (take_destination(&command))
		(void)handlers[request->command](&command);
	destination_clear(&command.destination);
	g_free(command.option);
	if (request->command != CONTROL__REQUEST__COMMAND__STATUS)
		manager_save_sessions(connection->daemon, false);
}
