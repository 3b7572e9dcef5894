#include "daemon/closer.h"

#include <errno.h>
#include <glib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	THREAD_STACK = 256 * 1024
};

int start_small_thread(pthread_t *ret, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	int error;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	error = pthread_create(ret, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	return error;
}

static void *run_close(void *fd)
{
	close(GPOINTER_TO_INT(fd));
	return nullptr;
}

void close_aside(int fd)
{
	pthread_t thread;

	if (start_small_thread(&thread, run_close, GINT_TO_POINTER(fd)) == 0)
		pthread_detach(thread);
	else
		close(fd);
}

/* An empty message differs from the end by its credentials, for which there is no room. */
static bool is_all_read(int socket)
{
	struct msghdr message = {};

	if (setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0)
		return false;
	if (recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT) < 0)
		return errno == EAGAIN;
	return !(message.msg_flags & MSG_CTRUNC);
}

void close_greeting(int socket)
{
	if (shutdown(socket, SHUT_RD) == 0 && is_all_read(socket))
		close(socket);
	else
		close_aside(socket);
}
