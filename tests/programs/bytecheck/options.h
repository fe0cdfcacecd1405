/* The command line of bytecheck. */
#ifndef BYTECHECK_OPTIONS_H
#define BYTECHECK_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_SEGMENTS 16
#define MAX_DEPTH 64
#define MAX_QPS 64

/* The most untouched bytes before a segment. */
#define MAX_GAP 67

enum operation {
    OP_SEND,
    OP_SEND_IMM,
    OP_WRITE,
    OP_WRITE_IMM,
    OP_READ,
    OP_SEND_INV,
    OP_FETCH_ADD,
    OP_COMPARE_SWAP,
    OP_COUNT,
};

extern const char *const operation_names[OP_COUNT];

/* What both sides must agree on. The client sends its own to the server. */
struct workload {
    uint64_t seed;
    uint64_t operations; /* a bit for each enum operation */
    uint64_t rounds;
    uint64_t depth;
    uint64_t qps;
    uint64_t max_size;
    uint64_t segments;
    uint64_t inline_size;
    uint64_t region;
    uint64_t mtu;
    uint64_t psn;
    uint64_t ack_timeout;
    uint64_t sweep;
    uint64_t late_receives;
    uint64_t no_fences;
};

struct options {
    struct workload workload;
    const char *server; /* NULL on the server */
    const char *port;
    const char *device;
    const char *memory;
    uint64_t gid_index;
    uint64_t deadline; /* seconds */
    uint64_t events;
    uint64_t pair;
};

/* Exits with status 2 on a mistake. */
void options_parse(struct options *options, int argc, char **argv);

#endif
