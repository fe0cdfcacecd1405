/* One vfio-user client's time with the function: its commands, and what it has lent. */
#pragma once

#include "pci/connection.h"
#include "pci/function.h"

struct session {
    struct function *function;
    struct connection connection;
    struct agenda_timer greeting; /* the deadline for VERSION */
    bool greeted;
    bool extended;       /* it has offered our own commands */
    struct map files;    /* those mapped for DMA, by inode */
    struct map contexts; /* by id */
    /* The client has gone, with 0 if it simply left. This must call session_close(). */
    void (*ended)(void *owner, int error);
    void *owner;
};

/* Serves the client on `fd`, which it takes on success. Returns 0 or a negative errno. */
int session_open(struct function *function, int fd, void (*ended)(void *owner, int error),
                 void *owner, struct session **opened);

/* Resets the function, and gives up the client's memory and descriptors. */
void session_close(struct session *session);

/* The handlers of commands, for this folder. Each request is as long as its structure at least. */
int session_map(struct session *session, struct exchange *exchange);
int session_unmap(struct session *session, struct exchange *exchange);
int session_attach_context(struct session *session, struct exchange *exchange);
int session_detach_context(struct session *session, struct exchange *exchange);

void session_detach_all_contexts(struct session *session);
