#include "shm/socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	DESCRIPTORS_MAX = 253 /* that the kernel passes in one message */
};

#define FD_CONTROL(count)                                     \
	union {                                               \
		struct cmsghdr header;                        \
		char room[CMSG_SPACE((count) * sizeof(int))]; \
	}

static void (*discard_function)(int fd);

const char *socket_folder(void)
{
	const char *folder = secure_getenv("TRACEDD_DIR");

	return folder && *folder ? folder : "/run/tracedd";
}

int socket_address(const char *folder, const char *name, struct sockaddr_un *ret)
{
	if (strlen(folder) + 1 + strlen(name) >= sizeof(ret->sun_path))
		return -ENAMETOOLONG;

	*ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
	stpcpy(stpcpy(stpcpy(ret->sun_path, folder), "/"), name);
	return 0;
}

ssize_t socket_send(int socket, const void *bytes, size_t size, int fd)
{
	FD_CONTROL(1) control = { .room = { 0 } };
	struct iovec data = { (void *)bytes, size };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	ssize_t n;

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	n = sendmsg(socket, &message, MSG_NOSIGNAL);
	return n < 0 ? -errno : n;
}

void socket_discard_with(void (*discard)(int fd))
{
	discard_function = discard;
}

void socket_discard(int fd)
{
	if (discard_function)
		discard_function(fd);
	else
		close(fd);
}

ssize_t socket_receive(int socket, void *bytes, size_t size, int *ret_fd)
{
	/* What did not fit, the kernel would close in this thread. */
	FD_CONTROL(DESCRIPTORS_MAX) control;
	struct iovec data = { bytes, size };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t n = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
	const struct cmsghdr *header;

	if (n < 0)
		return -errno;

	header = CMSG_FIRSTHDR(&message);
	if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
		return message.msg_flags & MSG_CTRUNC ? -EMFILE : n;

	for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= header->cmsg_len; i++) {
		int fd;

		memcpy(&fd, CMSG_DATA(header) + i * sizeof(fd), sizeof(fd));
		if (i == 0)
			*ret_fd = fd;
		else
			socket_discard(fd);
	}
	return n;
}
