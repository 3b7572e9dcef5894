/*
 * Writes to a descriptor that somebody else opened, without ever blocking the event loop: through
 * io_uring, or where the kernel refuses that, with plain writes from a thread.
 *
 * One piece is under way at a time. That keeps the order in pipes, and the position of a file that
 * a shell shares; and buffered writes to one file take turns in the kernel anyway.
 */
#pragma once

#include <glib.h>
#include <systemd/sd-event.h>

struct outputs;
struct output;

/* `error` is a positive errno, or 0 if all `written` bytes of the piece are out. */
typedef void output_done(void *context, GString *piece, size_t written, int error);

struct outputs *outputs_new(sd_event *event, bool use_io_uring);
void outputs_free(struct outputs *outputs);

/* Takes over `fd`. With `by_line`, each line is a write of its own. */
struct output *output_new(struct outputs *outputs, int fd, bool by_line, output_done *done,
			  void *context);
/* Calls `done` with no piece once the descriptor is closed, which may be before it returns. */
void output_close(struct output *output);
/* Abandons a write that is under way. */
void output_free(struct output *output);

bool output_is_busy(const struct output *output);
/* The output has the piece until it calls `done`, from the event loop. Returns 0 or an errno. */
int output_write(struct output *output, GString *piece);
/* Takes the last `size` bytes that were written out of a regular file again. */
bool output_take_back(struct output *output, size_t size);
