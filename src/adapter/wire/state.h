/* The wire's parts, and the calls between them. */
#pragma once

#include "base/map.h"
#include "rdma/carrier.h"
#include "rdma/counters.h"
#include "transport/qp.h"
#include "wire/capture.h"
#include "wire/fault.h"
#include "wire/headers.h"
#include "wire/wire.h"

/* A copy of a packet that waits: for its delay to end, or to be taken in. */
struct parcel {
    struct list link;
    uint64_t due;
    struct path path;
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

struct wire {
    struct carrier carrier;
    struct wire_setup setup;
    struct port_counters *counters;
    struct udp *udp; /* or NULL */
    struct capture capture;
    struct fault fault;

    struct loop_task task;
    struct list arrivals; /* struct parcel: looped back, or from frames */
    struct map peers;     /* struct peer, by gid_key() */
    struct list closed;   /* struct wire_qp: the transport may be inside one when it closes */
    unsigned sent;        /* packets, free-running */

    /* Packets in a row for one connected queue pair. */
    struct {
        uint32_t qpn;
        unsigned count;
        struct roce_packet packets[ROCE_BURST_PACKETS];
    } batch;
    struct roce_port port;
};

/* wire.c: sends what is ready, up to a bound, and schedules the rest. */
void wire_pump(struct wire *wire);
/* Has the adapter's own traffic made into packets if a capture or fault needs them. */
void wire_update_intercept(struct wire *wire);

/* output.c: sends up to ROCE_BURST_PACKETS packets, by way of any faults. */
void output_send(struct wire *wire, const struct path *path, struct outgoing *packets,
                 unsigned count);
/* The same, after the faults. */
void output_emit(struct wire *wire, const struct path *path, struct outgoing *packets,
                 unsigned count);
/* Makes a packet final under `headers`, which fit it, and records that it goes. */
void output_seal(struct wire *wire, struct headers *headers, const struct outgoing *packet);
void output_datagram(struct carrier *carrier, const struct datagram *datagram);
/* NULL if memory is short. */
struct parcel *parcel_create(const struct path *path, const uint8_t *bytes, size_t size);
void parcels_free(struct list *parcels);

/* How much of a packet's IP header is known. */
enum origin {
    ORIGIN_WHOLE,
    ORIGIN_SOCKET, /* all but IPv4's identification */
};

/* input.c: takes a packet in. `bytes` must last until input_flush(). */
void input_take(struct wire *wire, const struct path *path, struct headers *headers,
                enum origin origin, uint8_t *bytes, size_t size);
void input_flush(struct wire *wire);
void input_take_arrivals(struct wire *wire);
