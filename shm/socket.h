/* How the three programs find each other and pass descriptors. All of it is async-signal-safe. */
#pragma once

#include <stddef.h>
#include <sys/types.h>
#include <sys/un.h>

#define SOCKET_CONTROL "control"
#define SOCKET_CLIENTS_FOLDER "clients"
#define SOCKET_CLIENTS SOCKET_CLIENTS_FOLDER "/socket"

/* $TRACEDD_DIR, unless the program is setuid or it is empty; otherwise /run/tracedd. */
const char *socket_folder(void);
/* Returns 0, or -ENAMETOOLONG. */
int socket_address(const char *folder, const char *name, struct sockaddr_un *ret);
/* Sends `fd` along unless it is negative. Returns the bytes sent or a negative errno. */
ssize_t socket_send(int socket, const void *bytes, size_t size, int fd);
/* Sets `*ret_fd` to the first descriptor that came along, if any. -EMFILE: it was dropped. */
ssize_t socket_receive(int socket, void *bytes, size_t size, int *ret_fd);

/* Gets rid of a descriptor that came unasked: by close(), unless the process has set another way.
 */
void socket_discard(int fd);
void socket_discard_with(void (*discard)(int fd));
