/* What a preloaded library tells tracectl about a program or library, so that it can find names. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

enum {
	BUILD_ID_MAX = 64
};

/* Serves as the build id of a file that has none, so that a new build at its path is not mistaken.
 */
struct file_stamp {
	uint64_t inode;
	int64_t size;
	struct timespec modified;
};

static inline struct file_stamp file_stamp_of(const struct stat *file)
{
	return (struct file_stamp){ file->st_ino, file->st_size, file->st_mtim };
}

struct module_identity {
	uint32_t build_id_size;         /* 0 if it has none and its file is out of reach */
	uint8_t build_id[BUILD_ID_MAX]; /* the rest is zeros */
	char path[PATH_MAX];            /* absolute, as far as that is known */
};

/* Of the bytes that tell it from another. */
static inline size_t module_identity_size(const struct module_identity *module)
{
	return offsetof(struct module_identity, path) + strlen(module->path);
}
