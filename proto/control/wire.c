#include "proto/control/wire.h"

#include <errno.h>

#include "shm/record.h"
#include "shm/socket.h"

bool session_name_is_valid(const char *name)
{
	size_t size = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._@-");

	return size > 0 && size <= SESSION_NAME_MAX && name[size] == '\0';
}

ProtobufCMessage *wire_copy(const ProtobufCMessage *message)
{
	g_autofree uint8_t *packed = g_malloc(protobuf_c_message_get_packed_size(message) + 1);
	size_t size = protobuf_c_message_pack(message, packed);
	ProtobufCMessage *copy =
		protobuf_c_message_unpack(message->descriptor, nullptr, size, packed);

	if (!copy)
		g_error("out of memory");
	return copy;
}

void wire_frame(GByteArray *out, const ProtobufCMessage *message)
{
	uint32_t size = (uint32_t)protobuf_c_message_get_packed_size(message);
	unsigned start = out->len;

	g_byte_array_set_size(out, start + (unsigned)sizeof(size) + size);
	protobuf_c_message_pack(message, store32(out->data + start, size));
}

static int fill(int socket, GByteArray *in, size_t size, int *fd)
{
	while (in->len < size) {
		unsigned have = in->len;
		int received = -1;
		ssize_t n;

		g_byte_array_set_size(in, (unsigned)size);
		n = socket_receive(socket, in->data + have, size - have, &received);
		g_byte_array_set_size(in, have + (unsigned)MAX(n, 0));

		if (fd && *fd < 0)
			*fd = received;
		else if (received >= 0)
			socket_discard(received);

		if (n <= 0)
			return n == 0 ? -ECONNRESET : (int)n;
	}
	return 0;
}

int wire_receive(int socket, GByteArray *in, size_t limit, const ProtobufCMessageDescriptor *type,
		 int *fd, ProtobufCMessage **ret)
{
	ProtobufCMessage *message;
	uint32_t size;
	int r;

	r = fill(socket, in, sizeof(size), fd);
	if (r < 0)
		return r;

	size = load32(in->data);
	if (size > limit)
		return -EMSGSIZE;

	r = fill(socket, in, sizeof(size) + size, fd);
	if (r < 0)
		return r;

	message = protobuf_c_message_unpack(type, nullptr, size, in->data + sizeof(size));
	g_byte_array_set_size(in, 0);
	if (!message)
		return -EBADMSG;

	*ret = message;
	return 0;
}
