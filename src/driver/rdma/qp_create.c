/* Creates and destroys queue pairs: MANA's own RC, or extended ones of any type. */
#include "extension/commands.h"
#include "gdma/command.h"
#include "gdma/region.h"
#include "mana/rdma_commands.h"
#include "mana/registers.h"
#include "mana/wqe.h"
#include "rdma/checks.h"
#include "rdma/faults.h"
#include "rdma/private.h"
#include "rdma/slabs.h"

/* A queue pair's rings in the order of MANA's command, laid end to end in one allocation. */
struct qp_layout {
    struct ring rings[MANA_RC_QUEUES];
    uint64_t lengths[MANA_RC_QUEUES]; /* of the regions: a ring and what follows it */
    uint64_t regions[MANA_RC_QUEUES];
};

static int check_type(const struct device *device, enum ibv_qp_type type, struct refusal *why)
{
    switch ((int)type) {
    case IBV_QPT_RC:
        return 0;
    case IBV_QPT_UC:
        return check_extended(device, "UC queue pairs", why);
    case IBV_QPT_UD:
        return check_extended(device, "UD queue pairs for programs", why);
    case IBV_QPT_XRC_SEND:
    case QP_TYPE_XRC_SRQ:
        return check_extended(device, "XRC", why);
    default:
        return refuse(why, -EOPNOTSUPP, "qp_type is %u, and %s has %s", type, device->name,
                      device->capabilities.extended ? "RC (2), UC (3), UD (4) and XRC (9)"
                                                    : "only RC (2)");
    }
}

static int check_capacities(const struct device_capabilities *limits, const struct qp_spec *spec,
                            struct refusal *why)
{
    const struct ibv_qp_cap *cap = &spec->cap;
    const struct {
        const char *field, *limit;
        uint32_t value, most;
    } rows[] = {
        {"max_send_wr", "max_qp_wr", cap->max_send_wr, limits->max_qp_wr},
        {"max_send_sge", "max_sge", cap->max_send_sge, limits->max_send_sge},
        /* Like Linux, MANA's own queue pair takes any request for inline data, and has none. */
        {"max_inline_data", "the limit", limits->extended ? cap->max_inline_data : 0,
         limits->max_inline_data},
        {"max_recv_wr", "max_qp_wr", spec->srq ? 0 : cap->max_recv_wr, limits->max_qp_wr},
        {"max_recv_sge", "max_sge", spec->srq ? 0 : cap->max_recv_sge, limits->max_recv_sge},
    };
    int error = 0;

    for (size_t i = 0; !error && i < ARRAY_SIZE(rows); i++)
        error = check_limit(rows[i].field, rows[i].value, 0, rows[i].limit, rows[i].most, why);
    return error;
}

static int check_spec(const struct device *device, const struct qp_spec *spec, struct refusal *why)
{
    int error = check_type(device, spec->type, why);

    if (!error && !spec->xrcd != (spec->type != QP_TYPE_XRC_SRQ))
        return refuse(why, -EINVAL, "xrcd is for the queue pair of an XRC SRQ, which needs it");
    if (!error)
        error = check_capacities(&spec->pd->object.context->limits, spec, why);
    if (!error)
        error = ring_check_size("send_bytes", spec->send_bytes, why);
    if (!error && !spec->srq)
        error = ring_check_size("recv_bytes", spec->recv_bytes, why);
    if (!error && !device->capabilities.extended)
        error = ring_check_size("read_bytes", spec->read_bytes, why);
    return error;
}

/* Sets the offsets as from the allocation's start, and returns its size. */
static uint64_t lay_out(const struct qp_spec *spec, bool extended, struct qp_layout *layout)
{
    uint64_t end = 0;

    layout->rings[MANA_RC_REQUESTER_SQ].bytes = spec->send_bytes;
    layout->rings[MANA_RC_RESPONDER_RQ].bytes = spec->srq ? 0 : spec->recv_bytes;
    if (!extended) {
        layout->lengths[MANA_RC_REQUESTER_SQ] = sizeof(struct mana_rollback);
        layout->rings[MANA_RC_RESPONDER_SQ].bytes = MANA_RING_MIN_SIZE;
        layout->rings[MANA_RC_REQUESTER_RQ].bytes = spec->read_bytes;
    }
    for (size_t i = 0; i < MANA_RC_QUEUES; i++) {
        layout->rings[i].offset = end;
        layout->lengths[i] += layout->rings[i].bytes;
        end += align_up(layout->lengths[i], MANA_PAGE_SIZE);
    }
    return end;
}

static int create_regions(struct qp *qp, struct qp_layout *layout, struct refusal *why)
{
    struct region_pages pages[MANA_RC_QUEUES];

    _Static_assert(MANA_RC_QUEUES <= REGIONS_AT_ONCE, "they are made together");
    for (size_t i = 0; i < MANA_RC_QUEUES; i++)
        pages[i] =
            ring_place(&qp->memory, layout->rings[i].offset, layout->lengths[i], &layout->rings[i]);
    return regions_create(object_gdma(&qp->object), pages, MANA_RC_QUEUES, layout->regions, why);
}

static int create_native(struct qp *qp, const struct qp_spec *spec, struct qp_layout *layout,
                         struct refusal *why)
{
    struct context *context = qp->object.context;
    struct mana_rollback *rollback = (void *)(ring_memory_host(&qp->memory) + spec->send_bytes);
    struct mana_create_rc_qp_request request = {
        .adapter = context->device->adapter,
        .pd = qp->pd->adapter_handle,
        .send_cq = qp->send_cq->adapter_handle,
        .receive_cq = qp->recv_cq->adapter_handle,
        .flags = MANA_RC_NO_MEMORY_SQ,
        .doorbell = context->doorbell_page,
        .limits = {spec->cap.max_send_wr, spec->cap.max_recv_wr, spec->cap.max_send_sge,
                   spec->cap.max_recv_sge},
    };
    struct mana_create_rc_qp_response response;

    *rollback =
        (struct mana_rollback){.signature = MANA_ROLLBACK_SIGNATURE, .size = sizeof(*rollback)};
    for (size_t i = 0; i < MANA_RC_QUEUES; i++)
        request.regions[i] = layout->regions[i];
    int error = GDMA_CALL(&context->device->gdma, MANA_CMD_CREATE_RC_QP, &request, &response, why);

    if (error)
        return error;
    qp->adapter_handle = response.handle;
    for (size_t i = 0; i < MANA_RC_QUEUES; i++)
        layout->rings[i].id = response.ids[i];
    return 0;
}

static int create_extended(struct qp *qp, const struct qp_spec *spec, struct qp_layout *layout,
                           struct refusal *why)
{
    struct ext_create_qp_request request = {
        .pd = qp->pd->adapter_handle,
        .send_cq = qp->send_cq->adapter_handle,
        .receive_cq = qp->recv_cq->adapter_handle,
        .srq = qp->srq ? qp->srq->adapter_handle : 0,
        .sq_region = layout->regions[MANA_RC_REQUESTER_SQ],
        .rq_region = layout->regions[MANA_RC_RESPONDER_RQ],
        .sq_stride = spec->send_stride,
        .rq_stride = qp->srq ? 0 : spec->recv_stride,
        .type = qp->type,
        .xrc_domain = qp->xrcd ? qp->xrcd->domain->number : 0,
        .doorbell_page = qp->object.context->doorbell_page,
    };
    struct ext_create_response response;
    int error = GDMA_CALL(object_gdma(&qp->object), EXT_CREATE_QP, &request, &response, why);

    if (error)
        return error;
    qp->adapter_handle = response.handle;
    layout->rings[MANA_RC_REQUESTER_SQ].id = response.sq_id;
    layout->rings[MANA_RC_RESPONDER_RQ].id = response.id;
    return 0;
}

static int build(struct qp *qp, const struct qp_spec *spec, struct refusal *why)
{
    struct context *context = qp->object.context;
    struct device *device = context->device;
    bool extended = device->capabilities.extended;
    struct qp_layout layout = {0};
    int error = slabs_take(context, lay_out(spec, extended, &layout), &qp->memory, why);

    if (!error)
        error = create_regions(qp, &layout, why);
    if (!error)
        error = (extended ? create_extended : create_native)(qp, spec, &layout, why);
    if (error) {
        for (size_t i = 0; i < MANA_RC_QUEUES; i++)
            region_destroy(&device->gdma, layout.regions[i]);
        return error;
    }
    qp->send = layout.rings[MANA_RC_REQUESTER_SQ];
    qp->recv = layout.rings[MANA_RC_RESPONDER_RQ];
    qp->read = layout.rings[MANA_RC_REQUESTER_RQ];
    qp->number = qp->recv.id;
    return object_index(&qp->object, &device->qps, qp->number, why);
}

static void count_uses(const struct qp *qp, int change)
{
    if (qp->xrcd)
        qp->xrcd->object.users += change;
    if (qp->type == IBV_QPT_XRC_RECV)
        return;
    qp->pd->object.users += change;
    qp->send_cq->object.users += change;
    qp->recv_cq->object.users += change;
    if (qp->srq)
        qp->srq->object.users += change;
}

int qp_create(const struct qp_spec *spec, struct qp **out, struct refusal *why)
{
    struct context *context = spec->pd->object.context;
    int error = check_spec(context->device, spec, why);

    if (error)
        return error;
    struct qp *qp = object_new(context, OBJECT_QP, sizeof(*qp), why);

    if (!qp)
        return -ENOMEM;
    qp->type = spec->type;
    qp->pd = spec->pd;
    qp->send_cq = spec->send_cq;
    qp->recv_cq = spec->recv_cq;
    qp->srq = spec->srq;
    qp->xrcd = spec->xrcd;
    list_init(&qp->handles);
    qp->attributes.cap = spec->cap;
    count_uses(qp, 1);
    error = build(qp, spec, why);
    if (!error)
        *out = qp;
    return object_finish(&qp->object, error);
}

void qp_release(struct object *object)
{
    struct qp *qp = (struct qp *)object;
    struct device *device = object->context->device;
    struct mana_destroy_request request = {.adapter = device->adapter,
                                           .handle = qp->adapter_handle};

    /* While the number still says whose they are. The PF may give it out again at once. */
    faults_collect(device);
    if (xrc_leave_target(qp))
        qp->adapter_handle = 0;
    object_unindex(object, &device->qps, qp->number);
    groups_release(qp);
    if (qp->adapter_handle) {
        /* The adapter may hear the engine's last words only as it destroys the queue pair. */
        bool findable = map_add(&device->rdma->dying_qps, qp->number, qp) == 0;

        GDMA_DESTROY(&device->gdma, MANA_CMD_DESTROY_QP, &request);
        faults_collect(device);
        if (findable)
            map_remove(&device->rdma->dying_qps, qp->number);
    }
    slabs_give(object->context, &qp->memory);
    count_uses(qp, -1);
}
