/* The RDMA commands refuse each wrong field, and then still take the request that is right. */
#include "extension/commands.h"
#include "adapter/support/rig.h"
#include "extension/cqe.h"
#include "mana/wqe.h"
#include "rdma/device.h"
#include "support/test.h"

#define INVALID EXT_STATUS_INVALID
#define NOT_FOUND EXT_STATUS_NOT_FOUND
#define NOTHING 0x777777 /* is the handle or id of no object */

#define REQUEST(name, type, code, device, ...)                                                     \
    struct type name = {rig_header(code, MANA_DEVICE_##device, sizeof(struct type)), __VA_ARGS__}

#define assert_status(request, status)                                                             \
    ck_assert_uint_eq(rig_call(&(request), sizeof(request)), status)

#define assert_refused(request, field, value, status)                                              \
    do {                                                                                           \
        __typeof__(request) wrong = (request);                                                     \
        wrong.field = (value);                                                                     \
        assert_status(wrong, status);                                                              \
    } while (0)

static uint64_t adapter, pd, cq;
static uint32_t eq, page;

static uint64_t new_region(uint32_t bytes, uint32_t trailer)
{
    struct rig_ring ring = rig_new_ring(bytes + (trailer ? MANA_PAGE_SIZE : 0));

    ring.size = bytes + trailer;
    return rig_region(&ring);
}

static uint64_t new_ring(void)
{
    return new_region(MANA_PAGE_SIZE, 0);
}

/* Sends a request that must succeed, and returns the handle that starts its response. */
#define create(request) create_with(&(request), sizeof(request))
static uint64_t create_with(const void *request, uint32_t size)
{
    ck_assert_uint_eq(rig_call(request, size), 0);
    return RIG_RESPONSE(mana_handle_response)->handle;
}

static uint32_t destroy(uint32_t code, uint64_t handle)
{
    return RIG_CALL(code, MANA_DEVICE_RDMA, mana_destroy_request, .adapter = adapter,
                    .handle = handle);
}

static uint32_t destroy_memory_object(uint32_t code, uint64_t handle)
{
    return RIG_CALL(code, MANA_DEVICE_NONE, mana_handle_request, .handle = handle);
}

static void start(void)
{
    rig_start();
    rig.function->rdma.extensions = true;
    eq = rig_create_eq(0, 1).id;
    page = rig_allocate_doorbell();
    REQUEST(new_adapter, mana_create_adapter_request, MANA_CMD_CREATE_ADAPTER, RDMA,
            .fatal_eq_id = eq);
    REQUEST(new_pd, mana_create_pd_request, MANA_CMD_CREATE_PD, NONE, .flags = 0);

    assert_refused(new_adapter, fatal_eq_id, NOTHING, NOT_FOUND);
    adapter = create(new_adapter);
    assert_status(new_adapter, EXT_STATUS_WRONG_STATE);
    assert_refused(new_pd, flags, 1U << 30, INVALID);
    pd = create(new_pd);
    REQUEST(new_cq, mana_create_cq_request, MANA_CMD_CREATE_CQ, RDMA, adapter, new_ring(), eq,
            page);

    assert_refused(new_cq, adapter, NOTHING, NOT_FOUND);
    assert_refused(new_cq, region, NOTHING, NOT_FOUND);
    assert_refused(new_cq, region, new_region(3 * MANA_PAGE_SIZE, 0), INVALID);
    assert_refused(new_cq, eq_id, NOTHING, NOT_FOUND);
    assert_refused(new_cq, doorbell, page + 1, NOT_FOUND);
    cq = create(new_cq);
}

TEST_FIXTURE(start, rig_stop);

static struct mana_create_rc_qp_request rc_qp_request(void)
{
    REQUEST(request, mana_create_rc_qp_request, MANA_CMD_CREATE_RC_QP, RDMA, adapter, pd, cq, cq,
            .doorbell = page);

    for (int i = 0; i < MANA_RC_QUEUES; i++)
        request.regions[i] = new_region(MANA_PAGE_SIZE, i ? 0 : sizeof(struct mana_rollback));
    return request;
}

static struct mana_configure_ip_request address_request(void)
{
    REQUEST(request, mana_configure_ip_request, MANA_CMD_CONFIGURE_IP, RDMA, adapter,
            MANA_ADDRESS_ADD, MANA_FAMILY_IPV4, {1, 0, 0, 127, 0xff, 0xff});

    return request;
}

TEST(a_memory_region_needs_a_domain_a_region_and_sound_rights)
{
    REQUEST(mr, mana_create_mr_request, MANA_CMD_CREATE_MR, NONE, pd, MANA_MR_VIRTUAL,
            .virt = {new_ring(), 0x1000, MANA_ACCESS_LOCAL_WRITE});

    assert_refused(mr, pd, NOTHING, NOT_FOUND);
    assert_refused(mr, kind, MANA_MR_RAW, INVALID);
    assert_refused(mr, kind, MANA_MR_DEVICE_MEMORY, NOT_FOUND);
    assert_refused(mr, virt.region, NOTHING, NOT_FOUND);
    assert_refused(mr, virt.address, UINT64_MAX, INVALID);
    assert_refused(mr, virt.access, MANA_ACCESS_REMOTE_WRITE, INVALID);
    assert_refused(mr, virt.access, 1U << 20, INVALID);
    uint64_t handle = create(mr);

    assert_status(mr, NOT_FOUND); /* the region is taken */
    ck_assert_uint_eq(destroy_memory_object(MANA_CMD_DESTROY_PD, pd), EXT_STATUS_BUSY);
    ck_assert_uint_eq(destroy_memory_object(MANA_CMD_DESTROY_MR, handle), 0);
    ck_assert_uint_eq(destroy_memory_object(MANA_CMD_DESTROY_MR, handle), NOT_FOUND);
    ck_assert_uint_eq(destroy_memory_object(MANA_CMD_DESTROY_PD, pd), 0);
    ck_assert_uint_eq(destroy_memory_object(MANA_CMD_DESTROY_PD, pd), NOT_FOUND);
}

TEST(a_queue_pair_holds_what_it_uses)
{
    struct mana_create_rc_qp_request qp = rc_qp_request();
    REQUEST(end, mana_handle_request, MANA_CMD_DESTROY_ADAPTER, RDMA, adapter);

    assert_refused(qp, adapter, NOTHING, NOT_FOUND);
    assert_refused(qp, receive_cq, NOTHING, NOT_FOUND);
    assert_refused(qp, regions[MANA_RC_REQUESTER_SQ], new_ring(), INVALID);
    assert_refused(qp, regions[MANA_RC_RESPONDER_RQ], qp.regions[MANA_RC_REQUESTER_RQ], INVALID);
    assert_refused(qp, regions[MANA_RC_RESPONDER_RQ], NOTHING, NOT_FOUND);
    assert_refused(qp, flags, MANA_RC_NO_MEMORY_SQ, INVALID);
    assert_refused(qp, limits.send_sges, 16, INVALID);
    uint64_t handle = create(qp);

    ck_assert_uint_eq(destroy(MANA_CMD_DESTROY_CQ, cq), EXT_STATUS_BUSY);
    ck_assert_uint_eq(destroy(MANA_CMD_DESTROY_UD_QP, handle), NOT_FOUND);
    ck_assert_uint_eq(destroy(MANA_CMD_DESTROY_QP, handle), 0);
    assert_status(end, EXT_STATUS_BUSY);
    ck_assert_uint_eq(destroy(MANA_CMD_DESTROY_CQ, cq), 0);
    ck_assert_uint_eq(destroy(MANA_CMD_DESTROY_CQ, cq), NOT_FOUND);
    assert_status(end, 0);
    assert_status(end, NOT_FOUND);
}

TEST(there_is_one_gsi_queue_pair)
{
    REQUEST(qp, mana_create_ud_qp_request, MANA_CMD_CREATE_UD_QP, RDMA, adapter, pd, cq, cq,
            {new_ring(), new_ring()}, MANA_QP_GSI, .doorbell = page);

    assert_refused(qp, adapter, NOTHING, NOT_FOUND);
    assert_refused(qp, type, 2, INVALID);
    assert_status(qp, 0);
    ck_assert_uint_eq(RIG_RESPONSE(mana_create_ud_qp_response)->ids[MANA_UD_RQ], MANA_GSI_QPN);
    assert_status(qp, EXT_STATUS_BUSY);
}

TEST(an_address_stays_until_its_last_removal)
{
    struct mana_configure_ip_request ip = address_request();

    assert_refused(ip, adapter, NOTHING, NOT_FOUND);
    assert_refused(ip, family, MANA_FAMILY_IPV6, INVALID);
    assert_refused(ip, operation, 3, INVALID);
    assert_status(ip, 0);
    assert_status(ip, 0);
    ip.operation = MANA_ADDRESS_REMOVE;
    assert_status(ip, 0);
    assert_status(ip, 0);
    assert_status(ip, NOT_FOUND);
}

TEST(a_transition_needs_its_state_its_attributes_and_a_configured_source)
{
    enum {
        TO_INIT = 0x39, /* the verbs masks */
        TO_RTR = 0x129181,
    };
    struct mana_create_rc_qp_request qp = rc_qp_request();
    struct mana_configure_ip_request ip = address_request();
    REQUEST(mac, mana_configure_mac_request, MANA_CMD_CONFIGURE_MAC, RDMA, adapter,
            MANA_ADDRESS_ADD, .mac = {1, 2, 3, 4, 5, 2});
    REQUEST(modify, mana_modify_qp_request, MANA_CMD_MODIFY_QP, RDMA, adapter, .mask = TO_INIT,
            .state = 1, .path_mtu = 3,
            .path = {.source_family = MANA_FAMILY_IPV4, .destination_family = MANA_FAMILY_IPV4});

    modify.qp = create(qp);
    assert_refused(modify, qp, NOTHING, NOT_FOUND);
    assert_refused(modify, state, 7, INVALID);
    assert_refused(modify, state, 3, EXT_STATUS_WRONG_STATE);
    assert_refused(modify, mask, TO_INIT & ~8, INVALID);
    assert_refused(modify, mask, TO_INIT | 0x100, INVALID);
    assert_status(modify, 0);

    modify.state = 2;
    modify.mask = TO_RTR;
    memcpy(modify.path.source_gid, ip.gid, sizeof(ip.gid));
    memcpy(modify.path.destination_gid, ip.gid, sizeof(ip.gid));
    memcpy(modify.path.source_mac, mac.mac, sizeof(mac.mac));
    assert_status(modify, INVALID);
    assert_status(ip, 0);
    assert_status(modify, INVALID);
    assert_refused(mac, operation, MANA_ADDRESS_REMOVE, NOT_FOUND);
    assert_status(mac, 0);
    assert_refused(modify, path_mtu, 6, INVALID);
    assert_refused(modify, path.destination_family, MANA_FAMILY_IPV6, INVALID);
    assert_status(modify, 0);
}

TEST(extended_objects_take_only_their_own_kind)
{
    REQUEST(new_cq, ext_create_cq_request, EXT_CREATE_CQ, RDMA,
            new_region(MANA_PAGE_SIZE, sizeof(struct ext_cq_trailer)), eq, .doorbell_page = page);
    REQUEST(new_srq, ext_create_srq_request, EXT_CREATE_SRQ, RDMA, pd, new_ring(), 64, page);

    assert_refused(new_cq, flags, 4, INVALID);
    assert_refused(new_cq, eq_id, NOTHING, NOT_FOUND);
    assert_refused(new_cq, region, new_ring(), INVALID);
    uint64_t extended_cq = create(new_cq);

    assert_refused(new_srq, pd, NOTHING, NOT_FOUND);
    assert_refused(new_srq, stride, 48, INVALID);
    uint64_t srq = create(new_srq);
    REQUEST(qp, ext_create_qp_request, EXT_CREATE_QP, RDMA, pd, extended_cq, extended_cq, srq,
            new_ring(), .sq_stride = 128, .type = EXT_QP_RC, .doorbell_page = page);
    REQUEST(resize, ext_resize_cq_request, EXT_RESIZE_CQ, RDMA, cq, NOTHING);
    REQUEST(limit, ext_srq_request, EXT_MODIFY_SRQ, RDMA, srq, .limit = MANA_PAGE_SIZE / 64);
    REQUEST(end, ext_srq_request, EXT_DESTROY_SRQ, RDMA, .srq = srq);

    assert_refused(qp, send_cq, cq, INVALID);
    assert_refused(qp, type, 1, INVALID);
    assert_refused(qp, rq_region, new_ring(), INVALID);
    assert_status(qp, 0);
    assert_status(resize, NOT_FOUND);
    assert_refused(resize, cq, extended_cq, NOT_FOUND);
    assert_refused(limit, srq, NOTHING, NOT_FOUND);
    assert_refused(limit, limit, limit.limit + 1, INVALID);
    assert_status(limit, 0);
    assert_refused(end, srq, NOTHING, NOT_FOUND);
    assert_status(end, EXT_STATUS_BUSY);
}
