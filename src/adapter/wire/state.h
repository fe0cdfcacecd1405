/* The wire's parts, and the calls between them. */
#pragma once

#include "engine/wire/reader.h"
#include "engine/wire/sender.h"
#include "loop/loop.h"
#include "wire/capture.h"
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

struct wire {
    struct wire_setup setup;
    struct udp *udp; /* or NULL */
    struct capture capture;
    struct fault fault;

    struct agenda_task task;
    struct list arrivals; /* struct packet_copy: looped back, or from frames */

    struct route route; /* of the burst */
    struct burst burst;
    struct udp_reader reader;
};

/* wire.c: has the adapter's own traffic made into packets if a capture or fault needs them. */
void wire_update_intercept(struct wire *wire);

/* output.c: sends up to BURST_PACKETS packets that the faults have left. */
void output_emit(struct wire *wire, const struct route *path, struct outgoing *packets,
                 unsigned count);
/* NULL if memory is short. */
struct packet_copy *packet_copy_create(const struct route *path, const uint8_t *bytes, size_t size);
void packet_copies_free(struct list *copies);

/* input.c */
void input_init(struct wire *wire);

/* Keeps a copy of a packet for the wire's task. False if memory is short. */
bool input_queue(struct wire *wire, const struct route *path, const struct headers *headers,
                 const uint8_t *bytes, size_t size);

extern const struct fault_settings fault_defaults;

void fault_init(struct fault *fault);
void fault_finish(struct wire *wire);

/* Sends what is held, and starts the random sequence again from the seed. */
void fault_set(struct wire *wire, const struct fault_settings *settings);

/* Passes to output_emit() what the faults leave of these packets. */
void fault_send(struct wire *wire, const struct route *path, struct outgoing *packets,
                unsigned count);
