/*
 * The commands that rnic-adapter adds to vfio-user, so that programs reach it without the daemon.
 *
 * The client offers them by putting {"rnic": {"version": 3}} beside "capabilities" in its VERSION
 * message, and uses them only if the reply has the same. QEMU never does. Each struct is the
 * payload after the usual header. A reply has no payload unless one is named.
 */
#pragma once

#include <stdint.h>

enum {
    EXT_VFIO_USER_VERSION = 3,
};

enum ext_vfio_user_command {
    EXT_VFIO_USER_ATTACH_CONTEXT = 0x7e00,
    EXT_VFIO_USER_DETACH_CONTEXT,

    /* A JSON object and at most one descriptor in, a JSON object out: capture and fault. */
    EXT_VFIO_USER_CONTROL,
};

/*
 * From now on a program's own engines serve the queues of a doorbell page, and the adapter touches
 * none of their memory. The one descriptor is a SOCK_SEQPACKET socket whose other end the program
 * gets: see src/engine/link/notice.h.
 */
struct ext_attach_context {
    uint32_t context; /* chosen by the client; not 0, and not in use */
    uint32_t doorbell_page;
    uint32_t user;    /* contexts of one user trust each other to pass on wake-ups */
    uint32_t process; /* its id as the client sees it, or 0 */
    uint32_t
        trusted; /* 1 if it may hold a socket on the RoCE port, and so disturb all who use that */
};

struct ext_detach_context {
    uint32_t context;
    uint32_t reserved;
};
