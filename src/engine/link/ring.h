/* One end of a pair of rings. The other end may write anything there, at any time. */
#pragma once

#include "base/macros.h"
#include "engine/link/frame.h"

enum {
    RING_BYTES = 256 << 10,
    RING_UPLINK_BYTES = 2 << 20, /* holds a wire's whole window */
};

/* All zeros is closed. Positions count bytes and run free. */
struct ring_end {
    uint8_t *mapping;
    uint32_t size; /* of each ring */
    bool frugal;   /* keeps to the first pages of its ring, for an owner that has many */
    struct {
        struct ring_control *control;
        uint8_t *bytes;
        uint64_t secret;
        uint64_t written;
        uint64_t consumed; /* as last seen */
        uint64_t urgent;   /* the end of the last frame that wakes a dozing reader */
        uint64_t flushed;
        bool insists;
        uint64_t small; /* stands in for a frame's own, whose cache line is written once */
    } out;
    struct {
        struct ring_control *control;
        uint8_t *bytes;
        uint64_t secret;
        uint64_t read;
        uint64_t flushed;
    } in;
};

/* A frame that has arrived. Its packet's payload is good until the next ring_flush(). */
struct arrived_frame {
    struct roce_packet packet;
    uint16_t addresses;
    uint64_t small;
    struct route route; /* of a datagram */
};

/* Returns a sealed file for a pair of rings of `size` bytes each, or a negative errno. */
int ring_make_file(uint32_t size);

/* Maps that file as the end that `own` has of its link to `peer`. Returns 0 or a negative errno. */
int ring_open(struct ring_end *end, int fd, uint32_t own, uint32_t peer);

void ring_close(struct ring_end *end);

/* Points `payload` at room for the packet. False if there is none. */
bool ring_reserve(struct ring_end *end, struct roce_packet *packet);

/* Shows the reader the packet that was reserved last. `route` is a datagram's, or NULL. */
void ring_send(struct ring_end *end, const struct roce_packet *packet, uint16_t addresses,
               const struct route *route);

/* Has the next ring_flush() wake even a reader that dozes over ACKs, as it has to make room. */
static inline void ring_insist(struct ring_end *end)
{
    end->out.insists = true;
}

/* Whether the largest segment would fit now. */
bool ring_has_room(struct ring_end *end);

/* How far the reader has come. */
static inline uint64_t ring_consumed(struct ring_end *end)
{
    /* Pairs with ring_flush(): the reader has finished with the bytes before it. */
    return end->out.consumed =
               atomic_load_explicit(&end->out.control->consumed, memory_order_acquire);
}

static inline const struct frame *ring_next_frame(const struct ring_end *end)
{
    return (const struct frame *)(end->in.bytes + (end->in.read & (end->size - 1)));
}

static inline bool ring_has_input(const struct ring_end *end)
{
    return atomic_load_explicit(&ring_next_frame(end)->stamp, memory_order_acquire) ==
           (end->in.read ^ end->in.secret);
}

/*
 * Takes the frame that ring_has_input() has found. Returns false for one that cannot be. Its
 * operation may be FRAME_SKIP.
 */
bool ring_take(struct ring_end *end, struct arrived_frame *frame);

/* Gives back the room of what was taken. A writer that sleeps learns of it only by ring_flush(). */
static inline void ring_release(struct ring_end *end)
{
    atomic_store_explicit(&end->in.control->consumed, end->in.read, memory_order_release);
}

/* The same, and then it returns true if the other end has to be woken. */
bool ring_flush(struct ring_end *end);

/* Asks to be woken. It holds only after a full fence, and another look. */
void ring_ask_for_wake(struct ring_end *end, enum ring_sleep sleep, bool wants_room);

/* Whether the reader has made an offer, and sleeps. */
static inline bool ring_has_offer(const struct ring_end *end)
{
    return atomic_load_explicit(&end->out.control->offer.anchor, memory_order_relaxed) &&
           atomic_load_explicit(&end->out.control->sleep, memory_order_relaxed) != RING_AWAKE;
}

/* The hash of a connection's addresses that its frames carry. */
uint16_t ring_hash_addresses(const uint8_t source[16], const uint8_t destination[16]);
