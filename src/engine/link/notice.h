/* The rare messages between a context's engines and the firmware, one in each datagram. */
#pragma once

#include <stddef.h>

#include "extension/fault.h"
#include "extension/wqe.h"
#include "mana/queue.h"

enum notice_kind {
    /* From the firmware. */
    NOTICE_WELCOME, /* `engine` is the first. With the directory, the status and the bells. */
    NOTICE_LINK,    /* with the rings between `engine` and `peer`, or none if they are refused */
    NOTICE_INLET,   /* with a socket that gets the packets of `engine`'s RC queue pairs at `gid` */
    /* From an engine. */
    NOTICE_INTRODUCE,  /* `engine` wants a link to `peer` */
    NOTICE_WAKE,       /* `peer` sleeps, and `engine` has something for it */
    NOTICE_MISSTEERED, /* queue pair `peer` is not to be reached through an inlet; with 0, no QP of
                          `engine` */
    NOTICE_TROUBLE,    /* what the network has said of a peer's address, in `fault` */
    NOTICE_EVENT,
    NOTICE_FAULT,
    NOTICE_WQE,
};

struct notice {
    uint32_t kind;
    uint32_t engine;
    union {
        struct {
            uint32_t peer;
            uint32_t same_user; /* of a link: the peer's bell is among ours */
            uint32_t process;   /* that peer's id, or in a welcome our own, as the daemon sees it */
        };
        struct {
            uint32_t type; /* enum ext_event */
            uint32_t id;
        } event;
        uint8_t gid[16];
        struct ext_fault fault;
        struct {
            uint32_t type; /* enum mana_queue_type */
            uint32_t id;
            uint32_t size;
            uint8_t bytes[EXT_WQE_MAX_SIZE];
        } wqe;
    };
};

/* How much of a notice is sent. */
static inline size_t notice_size(const struct notice *notice)
{
    return notice->kind == NOTICE_WQE ? sizeof(*notice)
                                      : offsetof(struct notice, fault) + sizeof(notice->fault);
}
