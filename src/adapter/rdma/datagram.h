/* UD and GSI queue pairs, which have no connection and so no carrier of their own. */
#pragma once

#include "rdma/path.h"

struct rdma;
struct qp;

enum {
    DATAGRAM_MAX = 4096,
};

struct datagram {
    struct path path; /* as the sender put it: the source is the sender */
    uint32_t source_qpn;
    uint32_t destination_qpn;
    uint32_t qkey;
    uint32_t psn;
    bool solicited;
    bool has_immediate;
    uint32_t immediate;
    const void *payload;
    uint32_t length; /* at most DATAGRAM_MAX */
};

/* Sends some of the QP's requests, and schedules it again if more remain. */
void datagram_run(struct qp *qp);

/* Checks a datagram for one of our addresses, and completes a receive, or drops and counts it. */
void datagram_deliver(struct rdma *rdma, const struct datagram *datagram);
