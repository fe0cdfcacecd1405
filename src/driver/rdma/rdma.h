/*
 * Opening contexts, and making and changing their objects.
 *
 * Every call that takes a context or an object waits, and needs the context's lock and a device.
 * Each checks the rules of verbs, and a refusal leaves nothing behind.
 */
#pragma once

#include "rdma/objects.h"

/* Starts to follow devices: their events, and the release of every object when one stops. */
void rdma_observe_devices(void);

/* Undoes that, once every device has gone. */
void rdma_ignore_devices(void);

/* context.c */

/* Returns a context with one reference and no device, or NULL without memory. Does not wait. */
struct context *context_new(const struct client_identity *owner);
void context_put(struct context *context);

/*
 * Opens a running device, or if `context->ethernet` is set one whose function is up. Returns the
 * client's end of the event socket, which the caller closes.
 */
int context_open(struct context *context, struct device *device, struct refusal *why);

/* Releases every object, then the device. A context with no device is left alone. */
void context_close(struct context *context);

/* object.c */

/* Finds an object by the handle that the parameter `field` gave. Does not wait. */
int object_find(struct context *context, enum object_kind kind, uint32_t handle, const char *field,
                struct object **out, struct refusal *why);

/* Destroys an object, unless it is in use: -EBUSY. */
int object_destroy(struct object *object, struct refusal *why);

/* pd.c, mr.c */

int pd_create(struct context *context, struct pd **out, struct refusal *why);
int mw_create(struct pd *pd, uint32_t type, struct mw **out, struct refusal *why);

int dm_create(struct context *context, uint64_t length, uint32_t log_alignment, struct dm **out,
              struct refusal *why);

struct mr_spec {
    struct pd *pd;
    uint64_t address, length, iova;
    uint32_t access;
    struct reservation *reservation; /* where the client maps; gone after success */
    struct dm *dm;                   /* if set, `address` is an offset in that */
};

/* Sets bus addresses aside for a range that the client will map. Only the range counts in `spec`.
 */
int reservation_create(struct context *context, const struct mr_spec *spec,
                       struct reservation **out, struct refusal *why);
int mr_create(const struct mr_spec *spec, struct mr **out, struct refusal *why);

/* Registers anew under the same handle, with new keys. */
int mr_modify(struct mr *mr, const struct mr_spec *spec, struct refusal *why);

/* channel.c, cq.c */

int channel_create(struct context *context, struct channel **out, struct refusal *why);

struct cq_spec {
    uint32_t cqe, bytes;
    struct channel *channel;
    bool timestamps, ignore_overrun;
};

int cq_create(struct context *context, const struct cq_spec *spec, struct cq **out,
              struct refusal *why);
int cq_resize(struct cq *cq, uint32_t cqe, uint32_t bytes, struct refusal *why);
int cq_moderate(struct cq *cq, uint16_t count, uint16_t period_us, struct refusal *why);

/* srq.c */

struct srq_spec {
    struct pd *pd;
    uint32_t max_wr, max_sge, bytes, stride;
};

int srq_create(const struct srq_spec *spec, struct srq **out, struct refusal *why);
int srq_set_limit(struct srq *srq, uint32_t limit, struct refusal *why);

/* Sets a larger ring aside, for the client to copy its receives to. */
int srq_reserve(struct srq *srq, uint32_t max_wr, uint32_t bytes, struct refusal *why);

/* `moves` to that ring, or keeps its own. With `new_limit` the present one does not matter. */
int srq_resize(struct srq *srq, uint32_t max_wr, bool moves, bool new_limit, struct refusal *why);

/* xrc.c */

/* `file` names the domain, and is closed; with -1 the domain is a new one. `flags` are open()'s. */
int xrcd_open(struct context *context, int file, int flags, struct xrcd **out, struct refusal *why);
int xrc_create_target(struct xrcd *xrcd, struct qp **out, struct refusal *why);
int xrc_open_target(struct xrcd *xrcd, uint32_t number, struct qp **out, struct refusal *why);

/* groups.c */

int group_attach(struct qp *qp, const struct in6_addr *group, struct refusal *why);
int group_detach(struct qp *qp, const struct in6_addr *group, struct refusal *why);

/* qp_create.c, qp_modify.c */

struct qp_spec {
    struct pd *pd;
    enum ibv_qp_type type;
    struct cq *send_cq, *recv_cq;
    struct srq *srq;
    struct xrcd *xrcd;
    struct ibv_qp_cap cap;
    uint32_t send_bytes, recv_bytes, read_bytes;
    uint32_t send_stride, recv_stride; /* extended */
};

int qp_create(const struct qp_spec *spec, struct qp **out, struct refusal *why);

/* `privileged` allows a controlled Q_Key. */
int qp_modify(struct qp *qp, const struct ibv_qp_attr *attributes, uint32_t mask, bool privileged,
              struct refusal *why);

struct ext_qp_report;

/* Asks an extended adapter about a queue pair, and brings its state up to date. */
int qp_refresh(struct qp *qp, struct ext_qp_report *report, struct refusal *why);

/* raw.c: for a context of the Ethernet device. Ports count from 1. */

struct wq_spec {
    struct pd *pd;
    struct cq *cq;
    uint32_t bytes;
    bool sends;    /* it starts at once; a receive queue waits for a steering */
    uint32_t port; /* of a send queue */
};

int wq_create(const struct wq_spec *spec, struct wq **out, struct refusal *why);

struct steering_spec {
    struct pd *pd;
    uint32_t port;
    struct wq *wqs[MANA_RSS_ENTRIES];
    uint32_t count;
    uint8_t key[MANA_RSS_KEY_SIZE];
};

/* Starts receive queues, and spreads a port's frames over them by their hash. */
int steering_create(const struct steering_spec *spec, struct steering **out, struct refusal *why);
