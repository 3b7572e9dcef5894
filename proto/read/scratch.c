#include "proto/read/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* /tmp is often memory. */
static const char *folder(void)
{
	const char *chosen = g_getenv("TMPDIR");

	return chosen && *chosen ? chosen : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static int fail(struct scratch *scratch, int error)
{
	return remarks_fail(scratch->remarks, -error,
			    "cannot use a temporary file in %s: %s; name another folder in TMPDIR",
			    folder(), g_strerror(error));
}

int scratch_append(struct scratch *scratch, const void *bytes, size_t size)
{
	if (scratch->fd < 0) {
		g_autofree char *path = g_build_filename(folder(), "tracectl-XXXXXX", nullptr);

		scratch->fd = mkostemp(path, O_CLOEXEC);
		if (scratch->fd < 0)
			return fail(scratch, errno);
		(void)unlink(path);
	}

	for (size_t done = 0; done < size;) {
		ssize_t written = write(scratch->fd, (const char *)bytes + done, size - done);

		if (written < 0)
			return fail(scratch, errno);
		done += (size_t)written;
		scratch->size += (size_t)written;
	}
	return 0;
}

int scratch_read(struct scratch *scratch, uint64_t offset, void *bytes, size_t size)
{
	ssize_t got = pread(scratch->fd, bytes, size, (off_t)offset);

	return got == (ssize_t)size ? 0 : fail(scratch, got < 0 ? errno : EIO);
}

void scratch_close(struct scratch *scratch)
{
	if (scratch->fd >= 0)
		close(scratch->fd);
	scratch->fd = -1;
}
