/* How control messages travel: their framing, limits and descriptor. */
#pragma once

#include <glib.h>

#include "proto/control/control.pb-c.h"

enum {
	CONTROL_VERSION = 1,
	CONTROL_REQUEST_MAX = 16 * 1024,
	CONTROL_WATCHING_MAX = 1024 * 1024,
	CONTROL_REPLY_MAX = 64 * 1024 * 1024,

	SESSION_NAME_MAX = 64,
	RULE_TEXT_MAX = 256,
	ROTATE_SIZE_MIN = 64 * 1024,
	SESSION_BUFFER_MIN = 64 * 1024,
	SESSION_BUFFER_DEFAULT = 64 * 1024 * 1024,
	/* What the kernel lets each user lock for each CPU, unless it is told otherwise. */
	SWITCH_RING_SIZE_MAX = 512 * 1024,
};

bool session_name_is_valid(const char *name);

/* A deep copy, for protobuf_c_message_free_unpacked(). */
ProtobufCMessage *wire_copy(const ProtobufCMessage *message);

/* Appends the message with its size in front. */
void wire_frame(GByteArray *out, const ProtobufCMessage *message);

/*
 * Reads from `socket` until `in` holds one whole message, without reading past it. A descriptor
 * that comes with it goes to `*fd`, which starts as -1; with `fd` nullptr it is closed.
 *
 * Returns 0 and the message, which the caller frees with protobuf_c_message_free_unpacked();
 * -EAGAIN if the socket is non-blocking and has no more yet, or -EINTR: call again with the same
 * `in`; -ECONNRESET at the end of the stream; -EMSGSIZE past `limit`; -EBADMSG; -EMFILE if the
 * descriptor was dropped; or another negative errno.
 */
int wire_receive(int socket, GByteArray *in, size_t limit, const ProtobufCMessageDescriptor *type,
		 int *fd, ProtobufCMessage **ret);
