/* One input: reads it in blocks, undoes gzip, recognises the format and feeds a decoder. */
#pragma once

#include "proto/read/decoder.h"
#include "proto/read/scratch.h"

struct file {
	const char *name;
	int fd;
	int cancel_fd; /* as in struct read_options */
	bool is_seekable;
	uint64_t start, size; /* `size` is 0 for a pipe */
	struct scratch copy;  /* of a pipe that must be read twice */
	GByteArray *head;     /* a pipe's first block */

	/* Of the pass in hand. */
	struct decoder *decoder;
	struct read_result *remarks;
	uint64_t position;  /* in the input */
	uint64_t offset;    /* of `plain`'s start, after unpacking */
	GByteArray *packed; /* nullptr unless it is gzipped */
	GByteArray *plain;
	struct inflate_state *inflate;
	bool at_member_start, wants_input, input_ended;
	bool is_filled, has_ended; /* of `plain` */
};

void file_init(struct file *file, const struct read_input *input, int cancel_fd,
	       struct read_result *remarks);
void file_free(struct file *file);

/*
 * Starts a pass. With `setup`, it makes a new decoder; otherwise the last one goes on. A pipe can
 * start again only if it has been copied, or if no more than its first block was pumped.
 */
int file_start(struct file *file, const struct decoder_setup *setup);
/* Feeds the decoder a block. Returns 1 if there is more, 0, or a negative errno. */
int file_pump(struct file *file);
/* Frees the decoder and the buffers. */
void file_stop(struct file *file);
/* Copies a block of a pipe into a temporary file. Returns as file_pump() does. */
int file_copy(struct file *file);
