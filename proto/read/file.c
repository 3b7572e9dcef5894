#include "proto/read/file.h"

#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	BLOCK_SIZE = 128 * 1024,
	GZIP_HEADER_ROOM = 4096, /* ISA-L loses its place in a header that comes in two pieces */
	SNIFF_SIZE = 256,
};

#define STARTS_WITH(array, literal)             \
	((array)->len >= sizeof(literal) - 1 && \
	 memcmp((array)->data, literal, sizeof(literal) - 1) == 0)

void file_init(struct file *file, const struct read_input *input, int cancel_fd,
	       struct read_result *remarks)
{
	off_t start = lseek(input->fd, 0, SEEK_CUR);
	struct stat status;

	*file = (struct file){
		.name = input->name,
		.fd = input->fd,
		.cancel_fd = cancel_fd,
		.copy = { .fd = -1, .remarks = remarks },
	};
	if (start >= 0 && fstat(input->fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    status.st_size > start) {
		file->is_seekable = true;
		file->start = (uint64_t)start;
		file->size = (uint64_t)(status.st_size - start);
	}
}

static void free_buffers(struct file *file)
{
	g_clear_pointer(&file->packed, g_byte_array_unref);
	g_clear_pointer(&file->plain, g_byte_array_unref);
	g_clear_pointer(&file->inflate, g_free);
}

void file_stop(struct file *file)
{
	g_clear_pointer(&file->decoder, decoder_destroy);
	free_buffers(file);
}

void file_free(struct file *file)
{
	file_stop(file);
	scratch_close(&file->copy);
	g_clear_pointer(&file->head, g_byte_array_unref);
}

static ssize_t read_some(struct file *file, uint8_t *bytes, size_t size)
{
	struct pollfd watched[] = { { file->fd, POLLIN, 0 },
				    { file->cancel_fd ? file->cancel_fd : -1, POLLIN, 0 } };

	/* A file that still grows must be the same in every pass. */
	if (file->is_seekable)
		return pread(file->fd, bytes, MIN(size, file->size - file->position),
			     (off_t)(file->start + file->position));

	if (poll(watched, G_N_ELEMENTS(watched), -1) < 0)
		return -1;
	if (!watched[0].revents) {
		errno = ECANCELED;
		return -1;
	}
	return read(file->fd, bytes, size);
}

/* Appends a block, which is short only at the end. */
static int read_block(struct file *file, GByteArray *to)
{
	size_t start = to->len, done = 0;

	if (file->position == 0 && file->head) {
		g_byte_array_append(to, file->head->data, file->head->len);
		file->position = file->head->len;
		file->input_ended = file->head->len < BLOCK_SIZE;
		return 0;
	}

	g_byte_array_set_size(to, (unsigned)(start + BLOCK_SIZE));
	while (done < BLOCK_SIZE && !file->input_ended) {
		ssize_t got = read_some(file, to->data + start + done, BLOCK_SIZE - done);

		if (got < 0 && (errno == EINTR || errno == EAGAIN))
			continue;
		if (got < 0 && errno == ECANCELED)
			return -ECANCELED;
		if (got < 0)
			return remarks_fail(file->remarks, -errno, "cannot read %s: %s", file->name,
					    g_strerror(errno));
		file->input_ended = got == 0;
		file->position += (size_t)got;
		done += (size_t)got;
	}
	to->len = (unsigned)(start + done);

	if (!file->is_seekable && !file->head)
		file->head = g_byte_array_append(g_byte_array_new(), to->data, to->len);
	return 0;
}

int file_copy(struct file *file)
{
	g_autoptr(GByteArray) block = g_byte_array_new();
	int r;

	if (file->is_seekable)
		return 0;

	file->remarks = file->copy.remarks;
	file->position = file->copy.size;
	file->input_ended = false;
	r = read_block(file, block);
	if (r == 0)
		r = scratch_append(&file->copy, block->data, block->len);
	if (r < 0 || !file->input_ended)
		return r < 0 ? r : 1;

	file->fd = file->copy.fd;
	file->size = file->copy.size;
	file->is_seekable = true;
	return 0;
}

static int fail_gzip(struct file *file)
{
	return remarks_fail(file->remarks, -EBADMSG,
			    "%s: the gzip data is damaged before byte %" PRIu64, file->name,
			    file->position - file->inflate->avail_in);
}

/* Returns false if the next member cannot be started yet. */
static bool start_member(struct file *file)
{
	struct inflate_state *state = file->inflate;

	while (state->avail_in > 0 && *state->next_in == 0)
		state->next_in++, state->avail_in--;
	if (state->avail_in < (file->input_ended ? 1 : GZIP_HEADER_ROOM))
		return false;

	isal_inflate_reset(state);
	state->crc_flag = ISAL_GZIP;
	file->at_member_start = false;
	return true;
}

/* Unpacks up to a block of what has been read. Returns whether that is used up, or fails. */
static int unpack(struct file *file)
{
	struct inflate_state *state = file->inflate;
	size_t start = file->plain->len;

	g_byte_array_set_size(file->plain, (unsigned)(start + BLOCK_SIZE));
	state->next_out = file->plain->data + start;
	state->avail_out = BLOCK_SIZE;
	while (state->avail_out > 0 && (!file->at_member_start || start_member(file))) {
		if (isal_inflate(state) != ISAL_DECOMP_OK)
			return fail_gzip(file);
		file->at_member_start = state->block_state == ISAL_BLOCK_FINISH;
		if (!file->at_member_start)
			break;
	}
	file->plain->len -= state->avail_out;
	return state->avail_out > 0;
}

/* Adds to `plain`, and sets `has_ended` if that was all. */
static int fill(struct file *file)
{
	struct inflate_state *state = file->inflate;
	GByteArray *packed = file->packed;
	int r = 0;

	if (!packed) {
		r = read_block(file, file->plain);
		file->has_ended = file->input_ended;
		return r;
	}

	if (file->wants_input) {
		g_byte_array_remove_range(packed, 0, packed->len - state->avail_in);
		r = read_block(file, packed);
		state->next_in = packed->data;
		state->avail_in = packed->len;
	}
	if (r == 0)
		r = unpack(file);
	file->wants_input = r > 0;
	file->has_ended = r > 0 && file->input_ended;
	return MIN(r, 0);
}

/* A Perfetto file starts with a newline too, and its next byte may be a bracket. */
static bool looks_like_json(const GByteArray *start)
{
	size_t at = 0;

	for (size_t i = 0; i < MIN(start->len, SNIFF_SIZE) && start->data[0] == '\n'; i++)
		if (start->data[i] < ' ' && !g_ascii_isspace(start->data[i]))
			return false;
	while (at < start->len && g_ascii_isspace(start->data[at]))
		at++;
	return at < start->len && (start->data[at] == '[' || start->data[at] == '{');
}

static const char *why_unreadable(const GByteArray *start)
{
	if (start->len == 0)
		return "is empty";
	if (STARTS_WITH(start, "\x28\xb5\x2f\xfd") || STARTS_WITH(start, "\xfd\x37zXZ") ||
	    STARTS_WITH(start, "PK\3\4") || STARTS_WITH(start, "BZh") ||
	    STARTS_WITH(start, "\x1f\x8b"))
		return "is an archive, or is compressed with more than plain gzip; unpack it first";
	if (STARTS_WITH(start, "\xff\xfe") || STARTS_WITH(start, "\xfe\xff"))
		return "is UTF-16; make it UTF-8 with 'iconv -f utf-16 -t utf-8'";
	return "is neither a Perfetto trace nor Chrome JSON, from byte 0 on";
}

int file_start(struct file *file, const struct decoder_setup *setup)
{
	int r;

	free_buffers(file);
	if (setup)
		file->remarks = setup->remarks;
	file->position = file->offset = 0;
	file->input_ended = file->wants_input = false;
	file->plain = g_byte_array_new();
	r = fill(file);
	if (r == 0 && STARTS_WITH(file->plain, "\x1f\x8b")) {
		file->packed = file->plain;
		file->plain = g_byte_array_new();
		file->inflate = g_new(struct inflate_state, 1);
		isal_inflate_init(file->inflate);
		file->inflate->next_in = file->packed->data;
		file->inflate->avail_in = file->packed->len;
		file->at_member_start = true;
		r = fill(file);
	}
	if (r < 0)
		return r;

	file->is_filled = true;
	if (STARTS_WITH(file->plain, "\xef\xbb\xbf")) {
		file->offset = 3;
		g_byte_array_remove_range(file->plain, 0, 3);
	}
	if (!setup)
		return 0;

	g_clear_pointer(&file->decoder, decoder_destroy);
	if (looks_like_json(file->plain))
		file->decoder = json_decoder_new(setup);
	else if (STARTS_WITH(file->plain, "\n"))
		file->decoder = perfetto_decoder_new(setup);
	else
		return remarks_fail(file->remarks, -EBADMSG, "%s %s", file->name,
				    why_unreadable(file->plain));
	return 0;
}

int file_pump(struct file *file)
{
	int r = file->is_filled ? 0 : fill(file);

	file->is_filled = false;
	if (r == 0)
		r = decoder_feed(file->decoder, file->name, file->plain, &file->offset,
				 file->has_ended, file->packed);
	if (r < 0 || !file->has_ended)
		return r < 0 ? r : 1;

	file->decoder->is_torn |= file->packed && !file->at_member_start;
	return 0;
}
