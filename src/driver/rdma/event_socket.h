/* The socket that carries a context's asynchronous events, without ever making the daemon wait. */
#pragma once

#include <stdint.h>

/* What a stopped program may leave unread. Later events are dropped, with a warning. */
#define EVENT_BACKLOG_MAX 65536u

struct event_socket;

/* Returns the client's end, which the caller closes, or a negative errno. */
int event_socket_open(struct event_socket **out);

/* Sends an `enum ibv_event_type`, in order. NULL is nothing. */
void event_socket_send(struct event_socket *socket, uint32_t type, uint32_t element);

/* The client reads end of file. NULL is nothing. */
void event_socket_close(struct event_socket *socket);
