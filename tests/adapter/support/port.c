/* The rig's Ethernet port, whose cable is a socket that carries what a TAP would. */
#include <sys/socket.h>
#include <unistd.h>

#include "adapter/support/rig.h"

void rig_start_with_cable(void)
{
    struct function_setup setup = rig_defaults();
    int ends[2];

    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
    setup.tap_fd = ends[0];
    rig_start_with(setup);
    memcpy(rig.cable, ends, sizeof(ends));
}

struct rig_port_queue rig_create_port_queue(enum mana_queue_type type, uint32_t eq_id)
{
    struct rig_port_queue queue = {rig_new_ring(MANA_PAGE_SIZE), rig_new_ring(MANA_PAGE_SIZE), 0};
    uint64_t wq_region = rig_region(&queue.wq), cq_region = rig_region(&queue.cq);

    MUST(RIG_CALL(MANA_CMD_CONFIGURE_TRANSMIT, MANA_DEVICE_ETHERNET,
                  mana_configure_transmit_request, .vport = RIG_VPORT, .pd_id = WQ_BUS_PD) == 0);
    MUST(RIG_CALL(MANA_CMD_CREATE_WQ, MANA_DEVICE_ETHERNET, mana_create_wq_request,
                  .vport = RIG_VPORT, .type = type, .wq_region = wq_region, .cq_region = cq_region,
                  .wq_size = queue.wq.size, .cq_size = queue.cq.size, .eq_id = eq_id) == 0);
    queue.wq.id = RIG_RESPONSE(mana_create_wq_response)->wq_id;
    queue.cq.id = RIG_RESPONSE(mana_create_wq_response)->cq_id;
    queue.handle = RIG_RESPONSE(mana_create_wq_response)->handle;
    return queue;
}

uint32_t rig_set_receiving(uint32_t setting, uint64_t rq)
{
    return RIG_CALL(MANA_CMD_CONFIGURE_RECEIVE, MANA_DEVICE_ETHERNET,
                    mana_configure_receive_request, .vport = RIG_VPORT, .receive = setting,
                    .update_default = 1, .default_rq = rq);
}

void rig_send_frame(const void *frame, size_t size)
{
    const struct iovec parts[] = {{&(struct virtio_net_hdr){0}, sizeof(struct virtio_net_hdr)},
                                  {(void *)frame, size}};

    MUST(writev(rig.cable[1], parts, ARRAY_SIZE(parts)) > 0);
    rig_settle();
}

size_t rig_take_frame(struct virtio_net_hdr *work, void *frame, size_t room)
{
    const struct iovec parts[] = {{work, sizeof(*work)}, {frame, room}};
    ssize_t size = readv(rig.cable[1], parts, ARRAY_SIZE(parts));

    return size < 0 ? 0 : (size_t)size - sizeof(*work);
}
