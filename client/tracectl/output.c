#include "client/tracectl/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/tracectl/message.h"
#include "client/tracectl/signals.h"

#define WRITE_FLAGS (O_WRONLY | O_CLOEXEC | O_NOCTTY)
#define PARTIAL_PREFIX "partial-XXXXXX-"

enum {
	SYMLINKS_MAX = 40
};

static int explain(const struct output *output, int error)
{
	const char *step = "choose another file with -o";

	if (error == -ENOENT)
		step = "create its folder, or choose another file with -o";
	else if (error == -EISDIR)
		step = "name a file in it with -o";
	return fail(error, "cannot write %s: %s; %s", output->name, g_strerror(-error), step);
}

static void set_name(struct output *output, const char *name, bool is_path)
{
	g_free(output->name);
	g_free(output->request.name);
	output->name = g_strdup(name);
	output->request.name = is_path ? g_canonicalize_filename(name, nullptr) : g_strdup(name);
}

static void set_format(struct output *output, Control__Output__Format format)
{
	control__output__init(&output->request);
	output->request.format = format;
}

static int open_inherited(struct output *output, int fd)
{
	output->is_stdout = fd == STDOUT_FILENO;
	if (output->is_stdout)
		set_name(output, "standard output", false);

	/* One that would be closed on exec is tracectl's own, and was not inherited. */
	if (fcntl(fd, F_GETFD) != 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return fail(-EBADF, "%s is not open for writing; redirect it to a file or a pipe",
			    output->name);

	output->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return output->fd < 0 ? explain(output, -errno) : 0;
}

/* Opening these anew would lose their position, and replace a file that the shell holds open. */
static int inherited_descriptor(const char *name)
{
	const char *last = strrchr(name, '/');
	int64_t fd;

	if (g_str_equal(name, "-") || g_str_equal(name, "/dev/stdout"))
		return STDOUT_FILENO;
	if (g_str_equal(name, "/dev/stderr"))
		return STDERR_FILENO;
	if ((g_str_has_prefix(name, "/dev/fd/") || g_str_has_prefix(name, "/proc/self/fd/")) &&
	    g_ascii_string_to_signed(last + 1, 10, 0, INT_MAX, &fd, nullptr))
		return (int)fd;
	return -1;
}

static char *sibling(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');

	return g_strdup_printf("%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

/* Unlike realpath(), this also follows a link to a file that does not exist yet. */
static char *follow_symlinks(const char *name)
{
	char *path = g_strdup(name);

	for (int i = 0; i < SYMLINKS_MAX; i++) {
		g_autofree char *target = g_file_read_link(path, nullptr);
		g_autofree char *link = nullptr;

		if (!target)
			break;
		link = path;
		path = g_path_is_absolute(target) ? g_strdup(target) : sibling(link, target);
	}
	return path;
}

/* False only if somebody else holds the lock: not every file system has them. */
static bool lock(int fd)
{
	return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static int create_new(struct output *output, const char *path)
{
	output->fd = open(path, WRITE_FLAGS | O_CREAT | O_EXCL, 0666);
	if (output->fd < 0)
		return -errno;

	output->created = g_strdup(path);
	(void)lock(output->fd);
	return 0;
}

static int create_dated(struct output *output, const char *prefix, const char *suffix)
{
	bool json = output->request.format == CONTROL__OUTPUT__FORMAT__CHROME_JSON;
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *stem = g_date_time_format(now, "trace-%Y%m%d-%H%M%S");
	int r = signals_catch();

	for (unsigned number = 1; r == 0; number++) {
		g_autoptr(GString) name = g_string_new(nullptr);

		g_string_printf(name, "%s%s%s", prefix, stem, suffix);
		if (number > 1)
			g_string_append_printf(name, "_%u", number);
		g_string_append(name, json ? ".json" : ".pftrace");
		g_string_append(name, output->request.gzip ? ".gz" : "");
		set_name(output, name->str, true);

		r = create_new(output, name->str);
		if (r != -EEXIST)
			return r < 0 ? explain(output, r) : 0;
		r = 0;
	}
	return r;
}

/* The name ends like the original's, since the file stays if the recording is cut short. */
static int create_beside(struct output *output, const char *path, const struct stat *original)
{
	g_autofree char *base = g_path_get_basename(path);
	size_t size = strlen(base), kept = MIN(size, NAME_MAX - strlen(PARTIAL_PREFIX));
	g_autofree char *name = g_strconcat(PARTIAL_PREFIX, base + size - kept, nullptr);
	g_autofree char *partial = sibling(path, name);
	mode_t mode = original->st_mode & ACCESSPERMS;

	output->fd = mkostemps(partial, (int)kept + 1, O_CLOEXEC);
	if (output->fd < 0)
		return fail(-errno,
			    "cannot replace %s safely, since no file can be made beside it: %s; "
			    "choose another file with -o, or redirect '-o -' into it",
			    output->name, g_strerror(errno));

	output->created = g_steal_pointer(&partial);
	output->replaced = g_strdup(path);
	(void)lock(output->fd);

	/* What the original's group could do must not pass to another group. */
	if (fchown(output->fd, original->st_uid, original->st_gid) < 0 &&
	    fchown(output->fd, (uid_t)-1, original->st_gid) < 0)
		mode = (mode & ~(mode_t)S_IRWXG) | (mode & S_IRWXO) << 3;
	(void)fchmod(output->fd, mode);
	return 0;
}

static int open_named(struct output *output)
{
	/* The kernel decides whether links may be followed. A FIFO waits here for its reader. */
	int fd = open(output->name, WRITE_FLAGS);
	g_autofree char *path = nullptr;
	struct stat original;
	int r;

	if (fd < 0 && errno != ENOENT)
		return explain(output, -errno);
	if (fd >= 0 && (fstat(fd, &original) < 0 || !S_ISREG(original.st_mode))) {
		output->fd = fd;
		return 0;
	}

	output->replaced_fd = fd;
	r = signals_catch();
	if (r < 0)
		return r;

	path = follow_symlinks(output->name);
	if (fd < 0) {
		r = create_new(output, path);
		return r < 0 ? explain(output, r) : 0;
	}
	if (!lock(fd))
		return fail(-EBUSY,
			    "%s is still being written; stop the session that writes it (see "
			    "'tracectl status'), or choose another file with -o",
			    output->name);
	return create_beside(output, path, &original);
}

static void set_file_format(struct output *output, const struct arguments *arguments)
{
	Control__Output *request = &output->request;

	set_format(output, arguments->format);
	request->has_gzip = request->gzip = arguments->gzip;
	request->has_compress_packets = request->compress_packets = GIVEN(arguments, COMPRESS);
}

void output_describe_folder(struct output *output, const struct arguments *arguments)
{
	set_file_format(output, arguments);
	set_name(output, arguments->output, true);
}

int output_open_in_folder(struct output *output, const struct arguments *arguments, uint64_t number)
{
	g_autofree char *prefix = g_build_filename(arguments->output, "/", nullptr);
	g_autofree char *suffix = g_strdup_printf("-%04" PRIu64, number);

	set_file_format(output, arguments);
	return create_dated(output, prefix, suffix);
}

int output_open(struct output *output, const struct arguments *arguments)
{
	const Control__Output *request = &output->request;
	int inherited, r;

	set_file_format(output, arguments);
	if (!arguments->output)
		return create_dated(output, "", "");

	set_name(output, arguments->output, true);
	inherited = inherited_descriptor(arguments->output);
	r = inherited >= 0 ? open_inherited(output, inherited) : open_named(output);
	if (r < 0)
		return r;

	if ((request->gzip || request->format == CONTROL__OUTPUT__FORMAT__PERFETTO) &&
	    isatty(output->fd))
		return fail(
			-ENOTTY,
			"%s is a terminal and the trace is binary; redirect it, name a file with "
			"-o, or read events with 'tracectl tail'",
			output->name);
	return 0;
}

int output_open_stdout(struct output *output, Control__Output__Format format)
{
	set_format(output, format);
	return open_inherited(output, STDOUT_FILENO);
}

void output_adopt(struct output *output, int fd, const char *name)
{
	set_format(output, CONTROL__OUTPUT__FORMAT__PERFETTO);
	set_name(output, name, false);
	output->fd = fd;
}

int output_open_trace_marker(struct output *output)
{
	const char *folder = g_getenv("TRACEDD_TRACEFS");
	g_autofree char *path = g_build_filename(folder && *folder ? folder : "/sys/kernel/tracing",
						 "trace_marker", nullptr);

	set_format(output, CONTROL__OUTPUT__FORMAT__ATRACE);
	set_name(output, path, true);
	output->fd = open(path, WRITE_FLAGS);
	if (output->fd < 0)
		return fail(-errno, "--systrace cannot open %s: %s; %s", path, g_strerror(errno),
			    errno == ENOENT
				    ? "mount tracefs there, or name its folder in TRACEDD_TRACEFS"
				    : "run as root, or as a user who may write to it");
	return 0;
}

int output_commit(struct output *output)
{
	g_autofree char *created = g_steal_pointer(&output->created);

	if (output->replaced && rename(created, output->replaced) < 0)
		return fail(-errno, "cannot replace %s: %s; the new trace is in %s", output->name,
			    g_strerror(errno), created);
	return 0;
}

void output_keep_partial(struct output *output)
{
	struct stat file;

	if (!output->created || fstat(output->fd, &file) < 0 || file.st_size == 0)
		return;

	if (output->replaced)
		say("%s is as it was; the %s written so far are in %s", output->name,
		    phrase_size((uint64_t)file.st_size).text, output->created);
	else
		say("the %s written so far are in %s", phrase_size((uint64_t)file.st_size).text,
		    output->name);
	g_clear_pointer(&output->created, g_free);
}

void output_close(struct output *output)
{
	if (output->created)
		(void)unlink(output->created);
	if (output->fd >= 0)
		close(output->fd);
	if (output->replaced_fd >= 0)
		close(output->replaced_fd);

	g_free(output->created);
	g_free(output->replaced);
	g_free(output->name);
	g_free(output->request.name);
	*output = (struct output)OUTPUT_CLOSED;
}

int output_write(int fd, const GString *bytes)
{
	for (size_t done = 0; done < bytes->len;) {
		ssize_t written = write(fd, bytes->str + done, bytes->len - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			(void)poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}
