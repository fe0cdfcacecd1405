/*
 * An engine's own way to the wire, for RC. It sends from sockets that it opens itself, and receives
 * on inlets: sockets on the RoCE port that the firmware has steered its packets to. Either is only
 * a shortcut, and without it the packets pass through the uplink.
 */
#pragma once

#include "engine/transport/work.h"
#include "engine/wire/reader.h"
#include "engine/wire/sender.h"

struct engine;
struct engine_qp;

enum {
    ENGINE_INLETS = 4, /* one for each of the device's addresses that is in use */
    ENGINE_OUTLETS = 16,
};

struct inlet {
    struct held socket;
    uint8_t gid[16];
    atomic_bool watched; /* the host's: a packet will wake it */
};

struct engine_sockets {
    struct engine *engine;
    unsigned inlet_count;
    struct inlet inlets[ENGINE_INLETS];
    uint32_t leading_qpn; /* that the latest packet was for */
    struct outlet outlets[ENGINE_OUTLETS];
    bool failed;          /* the last burst found no socket */
    uint32_t sending_qpn; /* whose packets are in the burst */
    bool joins_ack;       /* it begins with an ACK that has waited for what follows */
    struct route route;
    uint8_t payload[ROCE_SEGMENT_BYTES];
    struct burst burst;
    struct udp_sender sender;
    struct udp_reader reader;
};

/* Whether a queue pair can send by a socket, which is opened if need be. */
bool sockets_reach(struct engine_qp *qp);

/* As link_reserve() and link_send(). There is always room. */
void sockets_reserve(struct engine_qp *qp, struct roce_packet *segment);
void sockets_send(struct engine_qp *qp, const struct roce_packet *segment);

/* The rest are for an engine that has `sockets`. */

void sockets_flush(struct engine_sockets *sockets);

/* Takes a batch from each inlet. Returns whether there was any. */
bool sockets_poll(struct engine_sockets *sockets);

/* Frees their ports. A forked child may call it too. Harmless for NULL. */
void sockets_close(struct engine_sockets *sockets);

/* Takes `fd` as an inlet. With a negative errno, or no room, it has the firmware stop using it. */
void sockets_add_inlet(struct engine *engine, const uint8_t gid[16], int fd);
