/* A function with one of everything, ready for traffic: where the fuzzed requests start from. */
#pragma once

#include "adapter/support/rig.h"
#include "engine/link/route.h"
#include "engine/transport/qp.h"
#include "fuzz/input.h"

#define SCENE_ADDRESS 0x70000000ULL /* of the buffer, through its keys */

enum {
    SCENE_BUFFER_SIZE = 8 * MANA_PAGE_SIZE,
    SCENE_MTU = 256,
    SCENE_QKEY = 0x11,
    SCENE_SQ_STRIDE = 256,
    SCENE_RQ_STRIDE = 128,
    SCENE_QPS = 9,
    SCENE_REQUESTS_MAX = 160,
};

enum scene_key {
    KEY_BUFFER,    /* every right */
    KEY_READ_ONLY, /* of `constant` */
    KEY_OTHER_PD,  /* every right to `constant`, in a PD that has no QP */
    KEY_WINDOW_1,
    KEY_WINDOW_2,
    SCENE_KEYS,
};

struct scene_qp {
    bool extended;
    enum ext_qp_type type;
    uint64_t handle;
    uint32_t qpn, peer_qpn;
    struct rig_ring sq, own_rq, read_rq, *rq;
    uint32_t psn, sequence; /* as MANA's own mode has software count them */
    uint32_t read_length;   /* of the latest read that was posted */
};

extern const struct scene_plan {
    bool extended;
    enum ext_qp_type type;
    int peer;
} scene_plans[SCENE_QPS];

/* Whose engine has the scene's queues. */
enum scene_place {
    SCENE_IN_THE_ADAPTER,
    SCENE_IN_A_PROGRAM, /* that the target plays */
};

struct scene {
    struct rig_context context; /* of that program */
    uint64_t adapter, pd, srq;
    uint32_t page;
    uint64_t buffer, constant; /* bus addresses, with a page that nothing covers between them */
    uint64_t key_handles[SCENE_KEYS];
    uint32_t keys[SCENE_KEYS];
    struct rig_ring eq, shared_rq, cqs[2]; /* the second CQ is extended */
    uint64_t cq_handles[2];
    struct scene_qp qps[SCENE_QPS];
    struct rig_port_queue port_sq, port_rq;
    /* The requests that made all this, cut short. */
    uint8_t requests[SCENE_REQUESTS_MAX][256];
    uint32_t request_count;
};

extern struct scene scene;

void scene_start(enum scene_place place);
void scene_stop(void);

/* These return the PF's status. */
uint32_t scene_modify(const struct scene_qp *qp, uint32_t state, uint64_t mask);
uint32_t scene_connect(struct scene_qp *qp);

enum {
    SCENE_XRC_SRQS = 2
};

/* Adds an XRC receive queue pair in RESET, and gives the shared receive queue numbers in its
 * domain. */
void scene_add_xrc(struct scene_qp *target, uint32_t srqs[SCENE_XRC_SRQS]);

/* Attaches each extended UD queue pair to a group. */
void scene_join(const uint8_t gid[16]);

/* Rings a doorbell of the scene's page. */
void scene_ring(enum mana_doorbell doorbell, uint64_t value);

/* From the device to itself. */
struct route scene_route(void);

/*
 * A segment for a queue pair, without its numbers or payload. It is often a good one, with a PSN
 * near one that `awaiting` waits for, unless that is NULL.
 */
struct roce_packet scene_draw_packet(struct input *input, const struct scene_qp *qp,
                                     const struct roce_qp *awaiting);

/* Posts a request or a receive that the input describes, and that is often a good one. */
void scene_send(struct input *input);
void scene_receive(struct input *input);

/* Changes up to three of `size` bytes' words, as the input says. */
void scene_spoil(struct input *input, void *bytes, size_t size);
