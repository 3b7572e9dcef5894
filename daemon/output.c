#include "daemon/output.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "daemon/closer.h"
#include "daemon/log.h"

enum {
	RING_ENTRIES = 256
};

struct outputs {
	sd_event *event;
	GHashTable *abandoned;     /* outputs whose last write has yet to come back */
	bool wants_ring, has_ring; /* set up on first use, so that an idle daemon stays small */
	struct io_uring ring;
	sd_event_source *ring_source;
	int finished[2]; /* a pipe, through which threads send their output when they are done */
	sd_event_source *finished_source;
};

struct output {
	struct outputs *outputs;
	int fd; /* -1 once it is closed */
	bool by_line, plain, closing;
	output_done *done; /* nullptr once it is abandoned */
	void *context;

	/* While a thread runs, these are its own. */
	GString *piece;
	size_t written;
	int error;
	pthread_t thread;
};

static void complete(struct output *output)
{
	GString *piece = g_steal_pointer(&output->piece);

	output->closing = false;
	if (output->done) {
		output->done(output->context, piece, output->written, output->error);
	} else {
		g_hash_table_remove(output->outputs->abandoned, output);
		if (piece)
			g_string_free(piece, true);
		output_free(output);
	}
}

static void report_back(void *argument)
{
	const struct output *output = argument;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
	(void)!write(output->outputs->finished[1], &argument, sizeof(argument));
}

static void write_piece(struct output *output)
{
	while (output->written < output->piece->len && !output->error) {
		const char *start = output->piece->str + output->written, *newline;
		size_t size = output->piece->len - output->written;
		ssize_t n;

		if (output->by_line && (newline = memchr(start, '\n', size)))
			size = (size_t)(newline + 1 - start);

		n = write(output->fd, start, size);
		if (n > 0)
			output->written += (size_t)n;
		else if (n < 0 && errno == EAGAIN)
			(void)poll(&(struct pollfd){ .fd = output->fd, .events = POLLOUT }, 1, -1);
		else if (n == 0 || errno != EINTR)
			output->error = n == 0 ? EIO : errno;
	}
}

static void close_file(struct output *output)
{
	output->error = close(output->fd) < 0 ? errno : 0;
	output->fd = -1;
}

static void *run_thread(void *argument)
{
	struct output *output = argument;

	pthread_cleanup_push(report_back, output);
	if (output->closing)
		close_file(output);
	else
		write_piece(output);
	pthread_cleanup_pop(true);
	return nullptr;
}

static int on_thread_finished(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	void *finished;

	(void)source, (void)events, (void)userdata;
	if (read(fd, &finished, sizeof(finished)) == sizeof(finished)) {
		pthread_join(((struct output *)finished)->thread, nullptr);
		complete(finished);
	}
	return 0;
}

static int start_thread(struct output *output)
{
	output->plain = true;
	return start_small_thread(&output->thread, run_thread, output);
}

/* Each output has at most a write and its cancellation in the ring, and submits at once. */
static int submit(struct output *output)
{
	struct io_uring *ring = &output->outputs->ring;
	struct io_uring_sqe *entry = io_uring_get_sqe(ring);

	if (!entry)
		return start_thread(output);

	io_uring_prep_write(entry, output->fd, output->piece->str + output->written,
			    (unsigned)(output->piece->len - output->written), UINT64_MAX);
	io_uring_sqe_set_data(entry, output);
	if (io_uring_submit(ring) > 0)
		return 0;

	/* It stays in the queue, so it must do nothing when it does go in. */
	io_uring_prep_nop(entry);
	io_uring_sqe_set_data(entry, nullptr);
	return start_thread(output);
}

static void on_write_result(struct output *output, int result)
{
	int error = result < 0 ? -result : result == 0 ? EIO : 0;

	output->written += (size_t)MAX(result, 0);
	if (output->done && output->written < output->piece->len) {
		/* A write that fills the disk can leave the position where it was. */
		if (result > 0)
			(void)lseek(output->fd, 0, SEEK_END);
		/* Some kernels will not wait for a descriptor that is non-blocking. */
		if (error == EAGAIN || error == EINTR || error == EOPNOTSUPP)
			error = start_thread(output);
		else if (!error)
			error = submit(output);
		if (!error)
			return;
	}
	output->error = error;
	complete(output);
}

static int on_ring_ready(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct outputs *outputs = userdata;
	struct io_uring_cqe *completion;

	(void)source, (void)fd, (void)events;
	while (io_uring_peek_cqe(&outputs->ring, &completion) == 0) {
		struct output *output = io_uring_cqe_get_data(completion);
		int result = completion->res;

		io_uring_cqe_seen(&outputs->ring, completion);
		if (output)
			on_write_result(output, result);
	}
	return 0;
}

static void set_up_ring(struct outputs *outputs)
{
	int r = io_uring_queue_init(RING_ENTRIES, &outputs->ring, 0);

	if (r == 0) {
		r = outputs->ring.features & IORING_FEAT_RW_CUR_POS
			    ? sd_event_add_io(outputs->event, &outputs->ring_source,
					      outputs->ring.ring_fd, EPOLLIN, on_ring_ready,
					      outputs)
			    : -ENOSYS;
		if (r < 0)
			io_uring_queue_exit(&outputs->ring);
	}
	if (r < 0)
		log_message(LOG_INFO, "using plain writes, as io_uring is unavailable: %s",
			    g_strerror(-r));
	outputs->has_ring = r >= 0;
	outputs->wants_ring = false;
}

struct outputs *outputs_new(sd_event *event, bool use_io_uring)
{
	struct outputs *outputs = g_new(struct outputs, 1);

	*outputs = (struct outputs){ .event = event,
				     .wants_ring = use_io_uring,
				     .finished = { -1, -1 } };
	outputs->abandoned = g_hash_table_new(nullptr, nullptr);
	if (pipe2(outputs->finished, O_CLOEXEC) == 0 &&
	    sd_event_add_io(event, &outputs->finished_source, outputs->finished[0], EPOLLIN,
			    on_thread_finished, outputs) >= 0)
		return outputs;

	outputs_free(outputs);
	return nullptr;
}

void outputs_free(struct outputs *outputs)
{
	/* A write that hangs in the kernel must not keep the daemon from exiting. */
	if (!outputs || g_hash_table_size(outputs->abandoned) > 0)
		return;

	g_hash_table_unref(outputs->abandoned);
	sd_event_source_disable_unref(outputs->ring_source);
	sd_event_source_disable_unref(outputs->finished_source);
	if (outputs->has_ring)
		io_uring_queue_exit(&outputs->ring);
	for (int i = 0; i < 2 && outputs->finished[i] >= 0; i++)
		close(outputs->finished[i]);
	g_free(outputs);
}

struct output *output_new(struct outputs *outputs, int fd, bool by_line, output_done *done,
			  void *context)
{
	struct output *output = g_new(struct output, 1);

	if (outputs->wants_ring && !by_line)
		set_up_ring(outputs);
	*output = (struct output){
		.outputs = outputs,
		.fd = fd,
		.by_line = by_line,
		.plain = by_line || !outputs->has_ring,
		.done = done,
		.context = context,
	};
	return output;
}

static void cancel(struct output *output)
{
	struct io_uring_sqe *entry;

	if (output->plain) {
		pthread_cancel(output->thread);
	} else if ((entry = io_uring_get_sqe(&output->outputs->ring))) {
		io_uring_prep_cancel(entry, output, 0);
		io_uring_sqe_set_data(entry, nullptr);
		(void)io_uring_submit(&output->outputs->ring);
	}
}

void output_free(struct output *output)
{
	if (!output)
		return;

	/* The kernel or the thread is still at work, so the rest waits for complete(). */
	if (output_is_busy(output)) {
		output->done = nullptr;
		g_hash_table_add(output->outputs->abandoned, output);
		if (!output->closing)
			cancel(output);
		return;
	}

	if (output->fd >= 0)
		close_aside(output->fd);
	g_free(output);
}

void output_close(struct output *output)
{
	output->closing = true;
	if (start_thread(output) != 0) {
		close_file(output);
		complete(output);
	}
}

bool output_is_busy(const struct output *output)
{
	return output->piece || output->closing;
}

int output_write(struct output *output, GString *piece)
{
	int error;

	output->piece = piece;
	output->written = 0;
	output->error = 0;
	error = output->plain ? start_thread(output) : submit(output);
	if (error)
		output->piece = nullptr;
	return error;
}

bool output_take_back(struct output *output, size_t size)
{
	off_t end = lseek(output->fd, -(off_t)size, SEEK_CUR);

	return end >= 0 && ftruncate(output->fd, end) == 0;
}
