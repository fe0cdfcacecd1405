/* Reads packets from a UDP socket, checks them, and joins those of one message into segments. */
#pragma once

#include <sys/socket.h>

#include "engine/link/status.h"
#include "engine/wire/codec.h"
#include "engine/wire/headers.h"
#include "engine/wire/socket.h"

enum {
    READER_DATAGRAMS = 16,
    /* Not a multiple of the page size, so that small datagrams do not share cache sets. */
    READER_BUFFER_BYTES = 65536 + 4096 + 256,
};

struct udp_reader {
    /* Its owner sets these three. The rest start as zeros. */
    struct port_counters *counters;
    /* Sees each packet before it is judged, and with false drops it. May be NULL. */
    bool (*inspect)(struct udp_reader *reader, struct headers *headers, const uint8_t *bytes,
                    size_t size);
    /* Takes a segment that is intact, whose payload is good until it returns. */
    void (*deliver)(struct udp_reader *reader, const struct route *route,
                    struct roce_packet *segment);

    unsigned prepared; /* so many of the last messages are ready for the kernel */
    bool saw_joined;
    struct mmsghdr messages[READER_DATAGRAMS];
    struct iovec pieces[READER_DATAGRAMS];
    union udp_address sources[READER_DATAGRAMS];
    _Alignas(struct cmsghdr) uint8_t controls[READER_DATAGRAMS][3 * CMSG_SPACE(sizeof(int))];
    uint8_t buffers[READER_DATAGRAMS][READER_BUFFER_BYTES];
};

/* Takes a batch of what has come to a socket at `gid`. Returns how many datagrams that was. */
unsigned udp_read(struct udp_reader *reader, int fd, const uint8_t gid[16]);

/* Checks and delivers one packet that came with all of its headers, and so not by a socket. */
void udp_reader_take(struct udp_reader *reader, const struct route *route, struct headers *headers,
                     uint8_t *bytes, size_t size);
