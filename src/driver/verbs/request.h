/* One call from the provider, as its method sees it: in a task, with the context's lock held. */
#pragma once

#include "rdma/rdma.h"
#include "service/call.h"
#include "service/params.h"

#define REQUEST_FDS_MAX 5

struct verb_request {
    struct call *call;
    const struct verb *verb;
    struct params params;
    struct context *context;
    struct refusal why;
    int lookup_error; /* the first handle that named nothing */
    uint32_t qp;      /* the queue pair that a refusal is about, or 0 */
    bool answered;

    /* The answer. Without a result it is an empty object. */
    json_t *result;
    int fds[REQUEST_FDS_MAX];
    size_t fd_count;
    int fds_to_close[2]; /* once they have been sent; or -1 */
};

enum verb_need {
    NEEDS_NOTHING,
    NEEDS_DEVICE,   /* a context whose device runs */
    NEEDS_RDMA,     /* the same, of the RDMA device */
    NEEDS_ETHERNET, /* the same, of the raw Ethernet device */
    NEEDS_CONTEXT,  /* a release, which has nothing left to do once the device has stopped */
};

struct verb {
    const char *name;
    int (*serve)(struct verb_request *request);
    enum verb_need need;
    enum object_kind kind; /* what a destroy method destroys */
};

/*
 * Returns the object whose handle is the parameter `field`. As with parameters, a mistake is
 * remembered for request_check(), and gives NULL.
 */
void *request_object(struct verb_request *request, const char *field, enum object_kind kind);

/* The same, and NULL if the parameter is absent. */
void *request_optional_object(struct verb_request *request, const char *field,
                              enum object_kind kind);

/* Returns 0 if all that has been read was sound. Otherwise the method returns this at once. */
int request_check(struct verb_request *request);

/* Takes the result. Returns 0, or -ENOMEM if it is NULL. */
int request_answer(struct verb_request *request, json_t *result);

/* The same for a new object, which is destroyed if its owner cannot be told of it. Waits. */
int request_answer_created(struct verb_request *request, struct object *object, json_t *result);

/* Returns the contract's description of a ring, or NULL if the object has no such ring. */
json_t *ring_json(const struct ring *ring);

/* Counts, logs and keeps the refusal of a request that has a context. */
void request_note_refusal(const struct verb_request *request, struct device *device, int error);

/* Gives the request's client a context, locked. -EBUSY if it has one. */
int request_attach_context(struct verb_request *request);

/* Lets the client open another. */
void request_detach_context(struct verb_request *request);

/* context_methods.c */
int serve_context_devices(struct verb_request *request);
int serve_context_open(struct verb_request *request);
int serve_context_close(struct verb_request *request);
int serve_context_port(struct verb_request *request);
int serve_context_gid(struct verb_request *request);
int serve_context_report(struct verb_request *request);

/* memory_methods.c */
int serve_pd_create(struct verb_request *request);
int serve_mapping_create(struct verb_request *request);
int serve_mr_create(struct verb_request *request);
int serve_mr_modify(struct verb_request *request);
int serve_mw_create(struct verb_request *request);
int serve_dm_create(struct verb_request *request);

/* queue_methods.c */
int serve_channel_create(struct verb_request *request);
int serve_cq_create(struct verb_request *request);
int serve_cq_resize(struct verb_request *request);
int serve_cq_moderate(struct verb_request *request);
int serve_srq_reserve(struct verb_request *request);
int serve_srq_resize(struct verb_request *request);
int serve_srq_create(struct verb_request *request);
int serve_srq_modify(struct verb_request *request);
int serve_srq_query(struct verb_request *request);

/* qp_methods.c */
int serve_qp_create(struct verb_request *request);
int serve_qp_modify(struct verb_request *request);
int serve_qp_query(struct verb_request *request);
int serve_qp_destroy(struct verb_request *request);
int serve_qp_attach(struct verb_request *request);
int serve_qp_detach(struct verb_request *request);
int serve_ah_resolve(struct verb_request *request);

/* xrc_methods.c */
int serve_xrcd_open(struct verb_request *request);
int serve_xrcd_create_qp(struct verb_request *request);
int serve_xrcd_open_qp(struct verb_request *request);

/* raw_methods.c */
int serve_wq_create(struct verb_request *request);
int serve_steering_create(struct verb_request *request);
