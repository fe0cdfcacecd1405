/* Builds the scene through the hardware channel, as a driver would. */
#include "fuzz/adapter/scene.h"

#include <infiniband/verbs.h>

#include "extension/cqe.h"
#include "fuzz/adapter/confine.h"
#include "mana/wqe.h"

#define RDMA_CALL(code, ...) MUST(RIG_CALL(code, MANA_DEVICE_RDMA, __VA_ARGS__) == 0)
#define HANDLE() (RIG_RESPONSE(mana_handle_response)->handle)
#define GID(last)                                                                                  \
    {                                                                                              \
        last, 2, 0, 192, 0xff, 0xff                                                                \
    } /* 192.0.2.last, reversed */
#define MAC                                                                                        \
    {                                                                                              \
        0xcc, 0xbb, 0xaa, 0, 0, 2                                                                  \
    } /* RIG_MAC, reversed */

enum {
    ON_SRQ = 4,
    TO_ANOTHER_HOST = 8,
    ALL_ACCESS = 0x3f | EXT_ACCESS_FLUSH,
};

struct scene scene;

static void remember(const void *request, uint32_t size)
{
    MUST(scene.request_count < SCENE_REQUESTS_MAX);
    memcpy(scene.requests[scene.request_count++], request, MIN(size, sizeof(scene.requests[0])));
}

/* Makes a ring of one page, and returns the handle of a region that covers it and a trailer. */
static uint64_t new_ring(struct rig_ring *ring, uint32_t trailer)
{
    *ring = rig_new_ring(MANA_PAGE_SIZE + trailer);

    uint64_t region = rig_region(ring);

    ring->size = MANA_PAGE_SIZE;
    return region;
}

static void create_adapter(enum scene_place place)
{
    RDMA_CALL(MANA_CMD_VERIFY_VERSION, mana_verify_version_request, .protocol_max = 1,
              .os_text = {EXT_DRIVER_NAME});
    scene.page = rig_allocate_doorbell();
    if (place == SCENE_IN_A_PROGRAM)
        MUST(rig_attach(&scene.context, 1, scene.page, 0) == 0);
    scene.eq = rig_create_eq(place == SCENE_IN_A_PROGRAM ? DOORBELL_DRIVER_PAGE : scene.page, 1);
    RDMA_CALL(MANA_CMD_CREATE_ADAPTER, mana_create_adapter_request, .fatal_eq_id = scene.eq.id,
              .features = MANA_ADAPTER_WANT_ERROR_CQES);
    scene.adapter = HANDLE();
    RDMA_CALL(MANA_CMD_CONFIGURE_MAC, mana_configure_mac_request, .adapter = scene.adapter,
              .operation = MANA_ADDRESS_ADD, .mac = MAC);
    RDMA_CALL(MANA_CMD_CONFIGURE_IP, mana_configure_ip_request, .adapter = scene.adapter,
              .operation = MANA_ADDRESS_ADD, .family = MANA_FAMILY_IPV4, .gid = GID(1));
}

static void create_key(enum scene_key key, uint64_t pd, uint32_t kind, uint64_t iova,
                       uint32_t access)
{
    uint64_t region =
        iova ? rig_region(&(struct rig_ring){.iova = iova, .size = SCENE_BUFFER_SIZE}) : 0;

    RDMA_CALL(MANA_CMD_CREATE_MR, mana_create_mr_request, .pd = pd, .kind = kind,
              .virt = {region, SCENE_ADDRESS, access});
    scene.key_handles[key] = HANDLE();
    scene.keys[key] = RIG_RESPONSE(mana_create_mr_response)->lkey;
}

static void create_keys(void)
{
    scene.buffer = rig_allocate(SCENE_BUFFER_SIZE + MANA_PAGE_SIZE);
    scene.constant = rig_allocate(SCENE_BUFFER_SIZE);
    memset(rig_at(scene.buffer), 0x5a, SCENE_BUFFER_SIZE);
    RDMA_CALL(MANA_CMD_CREATE_PD, mana_create_pd_request, .flags = MANA_PD_ALLOW_RAW_MR);
    create_key(KEY_OTHER_PD, HANDLE(), MANA_MR_VIRTUAL, scene.constant, ALL_ACCESS);
    RDMA_CALL(MANA_CMD_CREATE_PD, mana_create_pd_request, .flags = 0);
    scene.pd = HANDLE();
    create_key(KEY_BUFFER, scene.pd, MANA_MR_VIRTUAL, scene.buffer, ALL_ACCESS);
    create_key(KEY_READ_ONLY, scene.pd, MANA_MR_VIRTUAL, scene.constant,
               MANA_ACCESS_REMOTE_READ | MANA_ACCESS_BIND);
    create_key(KEY_WINDOW_1, scene.pd, MANA_MR_WINDOW_1, 0, 0);
    create_key(KEY_WINDOW_2, scene.pd, MANA_MR_WINDOW_2, 0, 0);
}

static void create_shared_queues(void)
{
    uint64_t region = new_ring(&scene.cqs[0], 0);

    RDMA_CALL(MANA_CMD_CREATE_CQ, mana_create_cq_request, .adapter = scene.adapter,
              .region = region, .eq_id = scene.eq.id, .doorbell = scene.page);
    scene.cq_handles[0] = HANDLE();
    scene.cqs[0].id = RIG_RESPONSE(mana_create_cq_response)->id;
    region = new_ring(&scene.cqs[1], sizeof(struct ext_cq_trailer));
    RDMA_CALL(EXT_CREATE_CQ, ext_create_cq_request, .region = region, .eq_id = scene.eq.id,
              .doorbell_page = scene.page);
    scene.cq_handles[1] = HANDLE();
    region = new_ring(&scene.shared_rq, 0);
    RDMA_CALL(EXT_CREATE_SRQ, ext_create_srq_request, .pd = scene.pd, .region = region,
              .stride = SCENE_RQ_STRIDE, .doorbell_page = scene.page);
    scene.srq = HANDLE();
    scene.shared_rq.id = RIG_RESPONSE(ext_create_response)->id;
    RDMA_CALL(EXT_MODIFY_SRQ, ext_srq_request, .srq = scene.srq, .limit = 2);
}

static void create_native_rc(struct scene_qp *qp)
{
    struct rig_ring responder_sq;
    uint64_t regions[MANA_RC_QUEUES] = {0};

    regions[MANA_RC_REQUESTER_SQ] = new_ring(&qp->sq, sizeof(struct mana_rollback));
    regions[MANA_RC_RESPONDER_SQ] = new_ring(&responder_sq, 0);
    regions[MANA_RC_REQUESTER_RQ] = new_ring(&qp->read_rq, 0);
    regions[MANA_RC_RESPONDER_RQ] = new_ring(&qp->own_rq, 0);
    RDMA_CALL(MANA_CMD_CREATE_RC_QP, mana_create_rc_qp_request, .adapter = scene.adapter,
              .pd = scene.pd, .send_cq = scene.cq_handles[0], .receive_cq = scene.cq_handles[0],
              .regions = {regions[0], regions[1], 0, regions[3], regions[4]},
              .flags = MANA_RC_NO_MEMORY_SQ, .doorbell = scene.page);
    qp->sq.id = RIG_RESPONSE(mana_create_rc_qp_response)->ids[MANA_RC_REQUESTER_SQ];
    qp->read_rq.id = RIG_RESPONSE(mana_create_rc_qp_response)->ids[MANA_RC_REQUESTER_RQ];
    qp->qpn = RIG_RESPONSE(mana_create_rc_qp_response)->ids[MANA_RC_RESPONDER_RQ];
}

static void create_native_ud(struct scene_qp *qp)
{
    uint64_t sq = new_ring(&qp->sq, 0), rq = new_ring(&qp->own_rq, 0);

    RDMA_CALL(MANA_CMD_CREATE_UD_QP, mana_create_ud_qp_request, .adapter = scene.adapter,
              .pd = scene.pd, .send_cq = scene.cq_handles[0], .receive_cq = scene.cq_handles[0],
              .regions = {sq, rq}, .type = MANA_QP_UD, .doorbell = scene.page);
    qp->sq.id = RIG_RESPONSE(mana_create_ud_qp_response)->ids[MANA_UD_SQ];
    qp->qpn = RIG_RESPONSE(mana_create_ud_qp_response)->ids[MANA_UD_RQ];
}

static void create_extended(struct scene_qp *qp, bool on_srq)
{
    uint64_t sq = new_ring(&qp->sq, 0), rq = on_srq ? 0 : new_ring(&qp->own_rq, 0);

    RDMA_CALL(EXT_CREATE_QP, ext_create_qp_request, .pd = scene.pd, .send_cq = scene.cq_handles[1],
              .receive_cq = scene.cq_handles[1], .srq = on_srq ? scene.srq : 0, .sq_region = sq,
              .rq_region = rq, .sq_stride = SCENE_SQ_STRIDE, .rq_stride = SCENE_RQ_STRIDE,
              .type = qp->type, .doorbell_page = scene.page);
    qp->sq.id = RIG_RESPONSE(ext_create_response)->sq_id;
    qp->qpn = RIG_RESPONSE(ext_create_response)->id;
}

static void create_qp(int index)
{
    struct scene_qp *qp = &scene.qps[index];

    qp->extended = scene_plans[index].extended;
    qp->type = scene_plans[index].type;
    if (qp->extended)
        create_extended(qp, index == ON_SRQ);
    else if (qp->type == EXT_QP_RC)
        create_native_rc(qp);
    else
        create_native_ud(qp);
    qp->handle = HANDLE();
    qp->own_rq.id = qp->qpn;
    qp->rq = index == ON_SRQ ? &scene.shared_rq : &qp->own_rq;
}

uint32_t scene_modify(const struct scene_qp *qp, uint32_t state, uint64_t mask)
{
    const struct mana_path path = {
        .source_gid = GID(1),
        .destination_gid = GID(qp == &scene.qps[TO_ANOTHER_HOST] ? 2 : 1),
        .source_mac = MAC,
        .destination_mac = MAC,
        .source_family = MANA_FAMILY_IPV4,
        .destination_family = MANA_FAMILY_IPV4,
        .hop_limit = 64,
    };

    return RIG_CALL(MANA_CMD_MODIFY_QP, MANA_DEVICE_RDMA, mana_modify_qp_request,
                    .adapter = scene.adapter, .qp = qp->handle, .mask = IBV_QP_STATE | mask,
                    .state = state, .path_mtu = IBV_MTU_256, .peer_qpn = qp->peer_qpn,
                    .responder_reads = 2, .requester_reads = 2, .retries = 1, .rnr_retries = 1,
                    .rnr_timer = 1, .ack_timeout = 1, .path = path, .qkey = SCENE_QKEY,
                    .access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                              IBV_ACCESS_REMOTE_ATOMIC | EXT_ACCESS_FLUSH);
}

uint32_t scene_connect(struct scene_qp *qp)
{
    const uint64_t path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    bool ud = qp->type == EXT_QP_UD, rc = qp->type == EXT_QP_RC;
    uint32_t status =
        scene_modify(qp, IBV_QPS_INIT,
                     IBV_QP_PKEY_INDEX | IBV_QP_PORT | (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));

    if (status)
        return status;
    qp->sq.count = qp->own_rq.count = qp->read_rq.count = qp->psn = qp->sequence = 0;
    status =
        scene_modify(qp, IBV_QPS_RTR,
                     (ud ? 0 : path) | (rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0));
    if (status)
        return status;
    return scene_modify(qp, IBV_QPS_RTS,
                        IBV_QP_SQ_PSN | (rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                                  IBV_QP_MAX_QP_RD_ATOMIC
                                            : 0));
}

void scene_add_xrc(struct scene_qp *target, uint32_t srqs[SCENE_XRC_SRQS])
{
    RDMA_CALL(EXT_CREATE_XRC_TARGET, ext_create_xrc_target_request, .xrc_domain = 1);
    *target = (struct scene_qp){.extended = true, .type = EXT_QP_RC, .peer_qpn = 0x123};
    target->handle = HANDLE();
    target->qpn = RIG_RESPONSE(ext_create_response)->id;
    for (int i = 0; i < SCENE_XRC_SRQS; i++) {
        uint64_t sq = new_ring(&(struct rig_ring){0}, 0);

        RDMA_CALL(EXT_CREATE_QP, ext_create_qp_request, .pd = scene.pd,
                  .send_cq = scene.cq_handles[1], .receive_cq = scene.cq_handles[1],
                  .srq = scene.srq, .sq_region = sq, .sq_stride = SCENE_SQ_STRIDE,
                  .type = EXT_QP_XRC_SRQ, .doorbell_page = scene.page, .xrc_domain = 1);
        srqs[i] = RIG_RESPONSE(ext_create_response)->id;
    }
}

void scene_join(const uint8_t gid[16])
{
    for (const struct scene_qp *qp = scene.qps; qp < scene.qps + SCENE_QPS; qp++) {
        if (qp->extended && qp->type == EXT_QP_UD)
            MUST(!fabric_attach_group(&device_find_qp(&rig.function->rdma, qp->qpn)->port, gid));
    }
}

void scene_ring(enum mana_doorbell doorbell, uint64_t value)
{
    doorbell_write(&rig.function->shared.queues, scene.page, doorbell, value);
}

void scene_start(enum scene_place place)
{
    confine_begin();
    memset(&scene, 0, sizeof(scene));
    rig_start_with_cable();
    rig.submitted = remember;
    create_adapter(place);
    create_keys();
    create_shared_queues();
    for (int i = 0; i < SCENE_QPS; i++)
        create_qp(i);
    for (int i = 0; i < SCENE_QPS; i++) {
        scene.qps[i].peer_qpn = scene.qps[scene_plans[i].peer].qpn;
        MUST(scene_connect(&scene.qps[i]) == 0);
    }
    scene.port_sq = rig_create_port_queue(MANA_QUEUE_SQ, scene.eq.id);
    scene.port_rq = rig_create_port_queue(MANA_QUEUE_RQ, scene.eq.id);
    MUST(rig_set_receiving(1, scene.port_rq.handle) == 0);
    rig.submitted = NULL;
}

void scene_stop(void)
{
    function_reset(rig.function);
    MUST(!rig.function->shared.queues.page_users[scene.page]);
    MUST(!rig.function->shared.queues.page_users[DOORBELL_DRIVER_PAGE]);
    if (scene.context.status)
        rig_close_context(&scene.context);
    rig_stop();
    confine_end();
}
