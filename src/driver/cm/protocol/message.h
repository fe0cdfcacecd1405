/* The connection manager's datagrams (MADs), as in chapter 12 of InfiniBand's first volume. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CM_MAD_SIZE 256
#define CM_PRIVATE_DATA_MAX 224

enum cm_kind {
    CM_REQ,      /* connect */
    CM_MRA,      /* received; the answer will take longer */
    CM_REJ,      /* reject */
    CM_REP,      /* accept */
    CM_RTU,      /* ready to use */
    CM_DREQ,     /* disconnect */
    CM_DREP,     /* disconnected */
    CM_SIDR_REQ, /* which UD queue pair offers this service? */
    CM_SIDR_REP,
    CM_KINDS,
};

/* Of a REJ. */
enum cm_reason {
    CM_REJECT_NO_RESOURCES = 3,
    CM_REJECT_TIMEOUT = 4,
    CM_REJECT_INVALID_ID = 6,
    CM_REJECT_INVALID_SERVICE = 8,
    CM_REJECT_INVALID_TRANSPORT = 9,
    CM_REJECT_STALE = 10,
    CM_REJECT_INVALID_GID = 12,
    CM_REJECT_INVALID_MTU = 26,
    CM_REJECT_CONSUMER = 28,
    CM_REJECT_VENDOR_OPTION = 35,
};

/* Of a SIDR_REP. */
enum cm_sidr_status {
    CM_SIDR_SUCCESS = 0,
    CM_SIDR_UNSUPPORTED = 1,
    CM_SIDR_REJECTED = 2,
};

/* Which message a REJ or an MRA answers. */
enum cm_subject {
    CM_ABOUT_REQ = 0,
    CM_ABOUT_REP = 1,
    CM_ABOUT_OTHER = 2,
};

/* A REQ's transport service type, and above that its extended one. */
enum cm_transport {
    CM_TRANSPORT_RC = 0,
    CM_TRANSPORT_UC = 1,
    CM_TRANSPORT_XRC = 3 | 1 << 2,
};

/* What one side says of its queue pair. */
struct cm_terms {
    uint32_t qpn;
    uint32_t qkey;
    uint32_t psn; /* the first that this side expects to receive */
    uint8_t responder_resources;
    uint8_t initiator_depth;
    uint8_t retry_count;     /* for both sides; only in a REQ */
    uint8_t rnr_retry_count; /* for the other side */
    uint8_t flow_control;
    uint8_t srq;
    bool xrc_target; /* a REP then has `qpn` in the place of an EE context */
};

/* The way between two ports, seen from the `local` one. */
struct cm_path {
    struct in6_addr local, remote;
    uint32_t flow_label;
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint8_t mtu;         /* enum ibv_mtu */
    uint8_t ack_timeout; /* like every timeout here, n means 4.096 us * 2^n */
};

/* Any message. "Local" is its sender. Fields that a kind lacks are not sent, and read as zero. */
struct cm_message {
    enum cm_kind kind;
    uint64_t transaction;
    uint32_t local_id, remote_id;
    uint64_t service_id;
    uint64_t guid;
    struct cm_terms terms; /* in a DREQ, `qpn` is the receiver's */
    struct cm_path path;
    uint8_t transport;      /* enum cm_transport */
    uint8_t local_timeout;  /* how long the sender takes to answer; an MRA's extension */
    uint8_t remote_timeout; /* how long it waits for an answer */
    uint8_t max_retries;
    uint8_t subject; /* enum cm_subject */
    uint16_t reason; /* enum cm_reason, or enum cm_sidr_status */
    uint8_t private_data[CM_PRIVATE_DATA_MAX];
};

/* Returns how many bytes of private data this kind always carries. */
size_t cm_private_size(enum cm_kind kind);

void cm_message_encode(const struct cm_message *message, uint8_t mad[CM_MAD_SIZE]);

/* Returns false for a datagram of another length, class, version, method or kind. */
bool cm_message_decode(const uint8_t *mad, size_t length, struct cm_message *message);
