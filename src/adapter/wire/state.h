/* The wire's parts, and the calls between them. */
#pragma once

#include "loop/loop.h"
#include "wire/capture.h"
#include "wire/codec.h"
#include "wire/headers.h"
#include "wire/wire.h"

/* A packet suffers one at most. */
enum fault_kind {
    FAULT_DROP,
    FAULT_DUPLICATE,
    FAULT_REORDER,
    FAULT_CORRUPT,
    FAULT_DELAY,
    FAULT_KINDS,
};

struct fault_settings {
    double chances[FAULT_KINDS];
    uint64_t delay_us;
    uint64_t seed;
    bool link_down;
};

struct fault {
    struct fault_settings settings;
    bool active;
    unsigned short random[3];
    struct list delayed;   /* struct packet_copy, by time */
    struct list overtaken; /* one copy at most, which waits for the next packet */
    unsigned held;
    struct agenda_timer timer;
};

/* A copy of a packet that waits: for its delay to end, or to be taken in. */
struct packet_copy {
    struct list link;
    uint64_t due;
    struct route path;
    struct headers headers; /* only on the way in */
    uint16_t size;
    uint8_t bytes[];
};

/* A packet on its way out. */
struct outgoing {
    uint8_t *bytes;
    uint16_t size;
    uint16_t bad_bit; /* one more than the bit to invert once the ICRC is in, or 0 */
};

enum {
    ROCE_BURST_PACKETS = 64
};

struct wire {
    struct wire_setup setup;
    struct udp *udp; /* or NULL */
    struct capture capture;
    struct fault fault;

    struct agenda_task task;
    struct list arrivals; /* struct packet_copy: looped back, or from frames */

    /* Packets for one route, back to back, with their ICRCs still to fill. */
    struct {
        struct route route;
        unsigned count;
        size_t size;
        struct outgoing packets[ROCE_BURST_PACKETS];
        uint8_t bytes[ROCE_BURST_PACKETS * ROCE_MAX_PACKET];
    } burst;
};

/* wire.c: has the adapter's own traffic made into packets if a capture or fault needs them. */
void wire_update_intercept(struct wire *wire);

/* output.c: sends up to ROCE_BURST_PACKETS packets that the faults have left. */
void output_emit(struct wire *wire, const struct route *path, struct outgoing *packets,
                 unsigned count);
/* Makes a packet final under `headers`, which fit it, and records that it goes. */
void output_seal(struct wire *wire, struct headers *headers, const struct outgoing *packet);
/* NULL if memory is short. */
struct packet_copy *packet_copy_create(const struct route *path, const uint8_t *bytes, size_t size);
void packet_copies_free(struct list *copies);

/* input.c: takes a packet in. A socket does not tell IPv4's identification. */
void input_take(struct wire *wire, const struct route *path, struct headers *headers,
                bool from_socket, uint8_t *bytes, size_t size);
/* Keeps a copy of one for the wire's task, which is the next call. False if memory is short. */
bool input_queue(struct wire *wire, const struct route *path, const struct headers *headers,
                 const uint8_t *bytes, size_t size);
void input_take_arrivals(struct agenda_task *task);

extern const struct fault_settings fault_defaults;

void fault_init(struct fault *fault);
void fault_finish(struct wire *wire);

/* Sends what is held, and starts the random sequence again from the seed. */
void fault_set(struct wire *wire, const struct fault_settings *settings);

/* Passes to output_emit() what the faults leave of these packets. */
void fault_send(struct wire *wire, const struct route *path, struct outgoing *packets,
                unsigned count);
