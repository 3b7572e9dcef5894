/*
 * Closes descriptors that came from other users. close() takes as long as they like: on a socket
 * that lingers, on a file of a network or FUSE mount, and on a socket with such a descriptor
 * unread.
 */
#pragma once

#include <pthread.h>

/* In a thread of its own. */
void close_aside(int fd);
/* For a program's socket, whose closing it waits for: at once, unless it has sent more. */
void close_greeting(int socket);

/* Starts a thread with a small stack. Returns 0 or an errno. */
int start_small_thread(pthread_t *ret, void *(*run)(void *), void *argument);
