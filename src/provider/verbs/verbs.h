/* The verbs that make, change, query and destroy objects. Each returns as its manual page says. */
#pragma once

#include "queue/channel.h"
#include "queue/poll.h"
#include "queue/srq.h"

struct td {
    struct ibv_td base;
    atomic_uint users;
};

/* A parent domain is a protection domain too, with the handle of the one that it wraps. */
struct pd {
    struct ibv_pd base;
    struct pd *wrapped;
    struct ibv_parent_domain_init_attr allocator; /* only alloc, free and pd_context */
    struct td *td;                                /* queues made here take no lock */
    atomic_uint users;
};

static inline struct pd *pd_of(struct ibv_pd *base)
{
    return container_of(base, struct pd, base);
}

/* ibv_open_device() and ibv_close_device(). Closing releases the objects that are left. */
struct ibv_context *context_open(struct ibv_device *device);
int context_close(struct ibv_context *base);

/* Closes every descriptor that leads to the daemon or the device. */
void context_close_descriptors(struct context *context);

/* Puts private memory in the doorbell page's place, so that the device is let go. */
void context_disconnect_doorbells(struct context *context);

/* In a child, the context's shared memory will be private, its calls refused, and destroys idle. */
void fork_guard(struct context *context);

/* Harmless for a context that was never guarded. */
void fork_forget(struct context *context);

/* Starts the watching thread, which takes over `events_fd`. Returns 0 or a negative errno. */
int watch_start(struct context *context, int events_fd);
void watch_stop(struct context *context);

/* Waits, briefly and with no lock, until the daemon has heard all that pollers have left for it. */
void watch_finish(struct context *context);

void async_acknowledge(struct ibv_async_event *event);

/* Keeps the `attributes` of context.open. */
void query_read_limits(struct context *context, const json_t *attributes);

int query_device(struct ibv_context *base, struct ibv_device_attr *attr);
int query_device_ex(struct ibv_context *base, const struct ibv_query_device_ex_input *input,
                    struct ibv_device_attr_ex *attr, size_t size);
int query_clock(struct ibv_context *base, struct ibv_values_ex *values);

int query_port(struct ibv_context *base, uint8_t port, struct ibv_port_attr *attr, size_t size);

/* For the exported ibv_query_port(), whose structure ends at `flags`. */
int query_port_short(struct ibv_context *base, uint8_t port, struct _compat_ibv_port_attr *attr);

int query_gid(struct ibv_context *base, uint8_t port, int index, union ibv_gid *gid);
int query_gid_entry(struct ibv_context *base, uint32_t port, uint32_t index,
                    struct ibv_gid_entry *entry, uint32_t flags, size_t size);
ssize_t query_gid_table(struct ibv_context *base, struct ibv_gid_entry *entries, size_t room,
                        uint32_t flags, size_t size);

int query_pkey(struct ibv_context *base, uint8_t port, int index, __be16 *pkey);
int query_pkey_index(struct ibv_context *base, uint8_t port, __be16 pkey);

struct ibv_pd *pd_create(struct ibv_context *base);
struct ibv_pd *pd_create_parent(struct ibv_context *base, struct ibv_parent_domain_init_attr *attr);
int pd_destroy(struct ibv_pd *base);

struct ibv_td *td_create(struct ibv_context *base, struct ibv_td_init_attr *attr);
int td_destroy(struct ibv_td *base);

struct ibv_mr *mr_create(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
                         unsigned access);
int mr_modify(struct ibv_mr *base, int flags, struct ibv_pd *pd, void *address, size_t length,
              unsigned access);
int mr_destroy(struct ibv_mr *base);

/* Unmaps the dma-bufs of the regions that a closing context still has. */
void mr_close_views(struct context *context);

/* ibv_reg_dmabuf_mr(). */
struct ibv_mr *mr_create_in_file(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access);

/* Device memory. As on Linux, only RDMA reaches it: copying to it or from it is refused. */
struct dm {
    struct ibv_dm base;
    size_t length;
    uint8_t *bytes; /* for the context's own engines; NULL on hardware */
    atomic_uint users;
};

struct ibv_dm *dm_create(struct ibv_context *base, struct ibv_alloc_dm_attr *attr);
int dm_destroy(struct ibv_dm *base);
struct ibv_mr *mr_create_in_dm(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
                               unsigned access);

struct ibv_mw *mw_create(struct ibv_pd *pd, enum ibv_mw_type type);
int mw_bind(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
int mw_destroy(struct ibv_mw *mw);

/* struct ibv_buf, which like what follows is newer than the oldest supported headers. */
struct buffer;

/* struct ibv_mr_init_attr. A member is there only if its bit is in `comp_mask`. */
struct region_attributes {
    size_t length;
    int access;
    uint64_t comp_mask;
    uint64_t iova;
    void *address;
    int fd;
    uint64_t fd_offset;
    void *dma_handle;
    struct buffer *buffer;
};

enum region_attribute {
    REGION_IOVA = 1 << 0,
    REGION_ADDRESS = 1 << 1,
    REGION_BUFFER = 1 << 5,
};

/* The buffer's device, or NULL if the system library made it. */
struct ibv_device *buffer_device(const struct buffer *buffer);

void *buffer_create(struct ibv_pd *pd, size_t size, struct buffer **buffer);
void buffer_destroy(struct buffer *buffer);
struct ibv_mr *buffer_register(struct ibv_pd *pd, const struct region_attributes *attr);

struct ibv_cq *cq_create(struct ibv_context *base, int entries, void *cq_context,
                         struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *cq_create_ex(struct ibv_context *base, struct ibv_cq_init_attr_ex *attr);
int cq_resize(struct ibv_cq *base, int entries);
int cq_moderate(struct ibv_cq *base, struct ibv_modify_cq_attr *attr);
int cq_destroy(struct ibv_cq *base);

struct ring_shape {
    uint32_t depth;
    uint32_t max_sge;
    uint32_t wqe_size; /* the stride, or the size of the largest native WQE */
};

/* The depth is a power of two if `limit` allows. SGEs that the daemon will refuse are cut. */
struct ring_shape ring_shape_for(uint32_t requests, int limit, uint32_t sges);

/* The ring's size: 0 for a shape with no depth. */
uint64_t ring_bytes(const struct ring_shape *shape);

/*
 * Sets `queue` up on the ring that `result` calls `name`, with `trailer` bytes after it. Returns 0
 * or a negative errno. arena_ring_close() undoes any part of it.
 */
int arena_ring_open(struct context *context, struct work_queue *queue, const json_t *result,
                    const char *name, const struct ring_shape *shape, size_t trailer);

void arena_ring_close(struct work_queue *queue);

/* The ring as an engine is told of it. */
struct ring_spec ring_for_engine(const struct work_queue *queue, bool extended);

struct ibv_srq *srq_create(struct ibv_pd *pd, struct ibv_srq_init_attr *init);

/* Keeps the receives that are posted. `new_limit`: the limit is about to be replaced. */
int srq_resize(struct srq *srq, uint32_t max_wr, bool new_limit);

int srq_modify(struct ibv_srq *base, struct ibv_srq_attr *attr, int mask);
int srq_query(struct ibv_srq *base, struct ibv_srq_attr *attr);
int srq_destroy(struct ibv_srq *base);

/* The contract's `ah_attr`, or NULL. */
json_t *ah_describe(const struct ibv_ah_attr *attr);

struct ibv_ah *ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int ah_destroy(struct ibv_ah *base);

/* ibv_init_ah_from_wc() and ibv_create_ah_from_wc(). */
int ah_reply_path(struct ibv_context *base, uint8_t port, const struct ibv_wc *wc,
                  const struct ibv_grh *grh, struct ibv_ah_attr *attr);
struct ibv_ah *ah_create_reply(struct ibv_pd *pd, const struct ibv_wc *wc,
                               const struct ibv_grh *grh, uint8_t port);

struct ibv_qp *qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *init);
struct ibv_qp *qp_create_ex(struct ibv_context *base, struct ibv_qp_init_attr_ex *init);
struct ibv_qp_ex *qp_builders(struct ibv_qp *base);
int qp_modify(struct ibv_qp *base, struct ibv_qp_attr *attr, int mask);
int qp_query(struct ibv_qp *base, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init);
int qp_destroy(struct ibv_qp *base);

/* Makes a queue pair with queues, from attributes that have been checked. */
struct ibv_qp *qp_build(struct context *context, struct ibv_qp_init_attr_ex *init);

int multicast_attach(struct ibv_qp *base, const union ibv_gid *gid, uint16_t lid);
int multicast_detach(struct ibv_qp *base, const union ibv_gid *gid, uint16_t lid);

struct xrcd {
    struct ibv_xrcd base;
    uint32_t handle;
};

static inline struct xrcd *xrcd_of(struct ibv_xrcd *base)
{
    return container_of(base, struct xrcd, base);
}

struct ibv_xrcd *xrcd_open(struct ibv_context *base, struct ibv_xrcd_init_attr *attr);
int xrcd_close(struct ibv_xrcd *base);
struct ibv_srq *xrc_create_srq(struct ibv_context *base, struct ibv_srq_init_attr_ex *init);
int xrc_srq_number(struct ibv_srq *base, uint32_t *number);

/* XRC receive queue pairs. */
struct ibv_qp *xrc_create_target(struct context *context, struct ibv_qp_init_attr_ex *init);
struct ibv_qp *xrc_open_target(struct ibv_context *base, struct ibv_qp_open_attr *attr);
int xrc_close_target(struct qp *qp);

/* Under its mutex: does what poll_queue_failure() asked, unless it has been reset since. */
void qp_settle_failure(struct qp *qp);

/* Forgets every request and unpolled entry, once the device has stopped. */
void qp_empty(struct qp *qp);

/* Stops the queue pair, has the daemon destroy it, and forgets its requests and entries. */
int qp_end(struct qp *qp);
