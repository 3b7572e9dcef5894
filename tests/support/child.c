#include "tests/support/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define FORMAT_ARGUMENTS(format)                                        \
	__extension__({                                                 \
		va_list arguments;                                      \
		va_start(arguments, format);                            \
		char *text = kept(g_strdup_vprintf(format, arguments)); \
		va_end(arguments);                                      \
		text;                                                   \
	})

/* A shell that runs us in the background has us ignore some, and children would inherit that. */
static void restore_signals(void *unused G_GNUC_UNUSED)
{
	for (int number = 1; number < NSIG; number++)
		(void)signal(number, SIG_DFL);
}

static struct child *spawn(const char *command)
{
	const char *argv[] = { "/bin/sh", "-c", command, nullptr };
	struct child *child = kept(g_new0(struct child, 1));
	char *err_path = formatted("%s/stderr-XXXXXX", g_getenv("TEST_SCRATCH"));
	int err = mkostemp(err_path, O_CLOEXEC | O_APPEND);
	GError *error = nullptr;
	int in, out;

	(void)signal(SIGPIPE, SIG_IGN);
	if (!g_spawn_async_with_pipes_and_fds(nullptr, argv, nullptr,
					      G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
					      restore_signals, nullptr, -1, -1, err, nullptr,
					      nullptr, 0, &child->pid, &in, &out, nullptr, &error))
		ck_abort_msg("%s: %s", command, error->message);
	close(err);
	child->in = fdopen(in, "w");
	child->out = fdopen(out, "r");
	child->command = command;
	child->err_path = err_path;
	return child;
}

struct child *start_child(const char *format, ...)
{
	return spawn(formatted("exec %s", FORMAT_ARGUMENTS(format)));
}

struct result shell(const char *format, ...)
{
	return finish(spawn(FORMAT_ARGUMENTS(format)));
}

struct result assert_success_at(const char *file, int line, const char *command)
{
	struct result result = finish(spawn(command));

	if (result.status != 0)
		fail_at(file, line, "%s: status %d\n%s", command, result.status, result.err);
	return result;
}

const char *errors_of(const struct child *child)
{
	return read_file(child->err_path, nullptr);
}

const char *hear(struct child *child)
{
	char *line = nullptr;
	size_t capacity = 0;
	ssize_t size = getline(&line, &capacity, child->out);

	kept(line);
	if (size <= 0)
		ck_abort_msg("%s: its output ended\n%s", child->command, errors_of(child));
	line[strcspn(line, "\n")] = '\0';
	return line;
}

void tell(struct child *child, const char *format, ...)
{
	if (fprintf(child->in, "%s\n", FORMAT_ARGUMENTS(format)) < 0 || fflush(child->in) != 0)
		ck_abort_msg("%s: it no longer reads\n%s", child->command, errors_of(child));
}

const char *ask(struct child *child, const char *format, ...)
{
	tell(child, "%s", FORMAT_ARGUMENTS(format));
	return hear(child);
}

void freeze(struct child *child)
{
	int status;

	kill(child->pid, SIGSTOP);
	if (waitpid(child->pid, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
		ck_abort_msg("%s: it had ended\n%s", child->command, errors_of(child));
}

void thaw(struct child *child)
{
	kill(child->pid, SIGCONT);
}

struct result finish(struct child *child)
{
	GString *out = g_string_new(nullptr);
	struct result result;
	char chunk[BUFSIZ];
	int status;

	(void)fclose(child->in);
	for (size_t size; (size = fread(chunk, 1, sizeof(chunk), child->out)) > 0;)
		g_string_append_len(out, chunk, (gssize)size);
	(void)fclose(child->out);
	if (waitpid(child->pid, &status, 0) < 0)
		ck_abort_msg("%s: it was already reaped", child->command);
	child->reaped = true;

	result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	result.out_size = out->len;
	result.out = kept(g_string_free(out, false));
	result.err = errors_of(child);
	if (strstr(result.err, "Sanitizer") || strstr(result.err, "runtime error:"))
		ck_abort_msg("%s:\n%s", child->command, result.err);
	return result;
}

struct result finish_with(struct child *child, int signal)
{
	/* Not afterwards: SIGCONT would undo the stop that LeakSanitizer waits for at exit. */
	if (signal != SIGKILL)
		thaw(child);
	kill(child->pid, signal);
	return finish(child);
}
