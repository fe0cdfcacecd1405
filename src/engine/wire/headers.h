/* The Ethernet, IP and UDP headers around a RoCEv2 packet. */
#pragma once

#include <stddef.h>

#include "engine/link/route.h"
#include "engine/wire/icrc.h"

enum {
    HEADERS_ETHERNET = 14,
};

struct headers {
    uint8_t ethernet[HEADERS_ETHERNET];
    uint8_t ip[ROCE_IPV6_HEADERS]; /* and UDP */
};

/* How many bytes of `headers` are in use. */
size_t headers_size(const struct headers *headers);

/* Writes all but what headers_fit() writes. The UDP checksum is 0, as RoCEv2 asks. */
void headers_build(struct headers *headers, const struct route *path);

/* Sets the lengths for a UDP payload of `size` bytes, and IPv4's identification. */
void headers_fit(struct headers *headers, size_t size, uint16_t id);

/* Sets IPv4's header checksum. Only frames and captures need it. */
void headers_finish(struct headers *headers);

/*
 * Reads an untagged frame, and points `packet` at its UDP payload. Returns the payload's size,
 * -ENOMSG if the frame is not for RoCEv2's port, or -EBADMSG, with `path` set, if it is but its
 * lengths or IP checksum are wrong.
 */
int headers_parse(struct headers *headers, struct route *path, const uint8_t *frame, size_t size,
                  const uint8_t **packet);

static inline void headers_put16(uint8_t *bytes, uint16_t value)
{
    bytes[0] = value >> 8;
    bytes[1] = value;
}
