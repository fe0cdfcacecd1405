/*
 * The verbs objects. Walk them with
 *
 *     list_for_each(context, &device->contexts, struct context, link)
 *         list_for_each(qp, &context->objects[OBJECT_QP], struct qp, object.link)
 */
#pragma once

#include "device/vport_commands.h"
#include "explain/names.h"
#include "rdma/context.h"

#include <infiniband/verbs.h>
#include <netinet/in.h>

/* A ring in a context's arena. */
struct ring {
    uint32_t id;
    uint32_t bytes;  /* 0 for one that its object does not have */
    uint64_t offset; /* in the arena */
};

/* The pages that hold an object's rings: all of a mapping, or a piece of a slab's. */
struct ring_memory {
    struct bus_mapping *mapping; /* NULL if there are none */
    struct slab *slab;
    uint64_t offset, length; /* in the mapping */
};

static inline char *ring_memory_host(const struct ring_memory *memory)
{
    return (char *)memory->mapping->host + memory->offset;
}

struct pd {
    struct object object;
    uint64_t adapter_handle;
    uint32_t id;
};

/* Memory on the adapter. */
struct dm {
    struct object object;
    uint64_t adapter_handle;
    uint64_t length;
};

struct mr {
    struct object object;
    uint64_t adapter_handle;
    struct pd *pd;
    struct dm *dm;              /* that it lies in, and then it has no `memory` */
    struct bus_mapping *memory; /* has the page size and count */
    uint64_t address, length, iova;
    uint32_t access;
    uint32_t lkey, rkey;
};

/* Bus addresses set aside for a range that the client maps itself, until a region takes them. */
struct reservation {
    struct object object;
    struct bus_mapping *memory;
    struct bus_range range;
    bool spent; /* a registration has tried it */
};

struct mw {
    struct object object;
    uint64_t adapter_handle;
    struct pd *pd;
    enum ibv_mw_type type;
    uint32_t rkey; /* as allocated: binds change its low byte without the daemon */
};

struct channel {
    struct object object;
    struct ring_memory memory;
    struct ring ring;
    int fd; /* an eventfd, which the client gets a copy of */
    /* With a vector the ring is an EQ. With 0 the daemon writes it, from one of its own. */
    uint32_t vector;
    uint32_t relayed; /* entries so far */
};

struct cq {
    struct object object;
    uint64_t adapter_handle;
    struct channel *channel; /* or NULL */
    struct ring_memory memory;
    struct ring ring;
    uint32_t cqe; /* as the program asked */
    uint16_t moderation_count, moderation_us;
};

struct srq {
    struct object object;
    uint64_t adapter_handle;
    struct pd *pd;
    struct ring_memory memory;
    struct ring ring;
    uint32_t max_wr, max_sge;
    uint32_t limit; /* 0 when not armed */
    struct {        /* a larger ring that it is about to move to */
        struct ring_memory memory;
        struct ring ring;
        uint64_t region;
    } reserved;
};

/* What the handles of one XRC domain share. It lasts as long as any of them. */
struct xrc_domain {
    struct list link;
    const struct device *device;
    uint32_t number;
    uint32_t handles;
    uid_t creator;
    int file; /* keeps the inode that names it from being used again; or -1 */
    dev_t file_system;
    ino_t inode;
};

struct xrcd {
    struct object object;
    struct xrc_domain *domain;
};

/* The type of the queue pair that gives an XRC SRQ its number. */
#define QP_TYPE_XRC_SRQ ((enum ibv_qp_type)11)

/* An XRC receive queue pair has no PD, CQs or rings, and one of these for each handle. */
struct qp {
    struct object object;
    uint64_t adapter_handle;
    uint32_t number;
    enum ibv_qp_type type;
    struct pd *pd;
    struct cq *send_cq, *recv_cq;
    struct srq *srq; /* or NULL */
    struct ring_memory memory;
    struct ring send, recv, read;
    /*
     * All that was set, with `cap`. `qp_state` also follows failures that the adapter reports; the
     * PSNs are the first ones.
     */
    struct ibv_qp_attr attributes;
    struct in6_addr source; /* what `sgid_index` stood for when it was set */
    bool failure_counted;
    struct xrcd *xrcd;   /* of an XRC SRQ or receive queue pair */
    struct list handles; /* the others of the same queue pair */
    struct in6_addr *groups;
    uint32_t group_count;
};

/* A raw Ethernet work queue. The PF has it, and its CQ, only while it is on a vPort. */
struct wq {
    struct object object;
    struct pd *pd;
    struct cq *cq;
    struct ring_memory memory;
    struct ring ring;
    struct vport_queue made;
    struct vport *claimed; /* by a send queue */
};

/* The receive side of a vPort. */
struct steering {
    struct object object;
    struct pd *pd;
    struct vport *claimed;
    bool started;                     /* the vPort was told of it */
    struct wq *wqs[MANA_RSS_ENTRIES]; /* each once */
    uint32_t count;
};
