/* Calls that librdmacm has from release 60 on. Built against that release by releases.bats. */
#include <err.h>
#include <rdma/rdma_cma.h>

#ifdef RAI_DNS
#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

int main(void)
{
    const struct rdma_addrinfo hints = {.ai_flags = RAI_DNS, .ai_port_space = RDMA_PS_TCP};
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct rdma_addrinfo *found;
    struct rdma_cm_event *event;
    struct rdma_cm_id *id;

    MUST(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
    MUST(!rdma_write_cm_event(id, RDMA_CM_EVENT_USER, -7, 0x8877665544332211));
    MUST(!rdma_get_cm_event(channel, &event) && event->event == RDMA_CM_EVENT_USER);
    MUST(event->id == id && event->status == -7 && event->param.arg == 0x8877665544332211);
    MUST(!rdma_ack_cm_event(event));

    MUST(!rdma_resolve_addrinfo(id, "127.0.0.1", "7471", &hints));
    MUST(!rdma_get_cm_event(channel, &event) && event->event == RDMA_CM_EVENT_ADDRINFO_RESOLVED);
    MUST(!rdma_ack_cm_event(event) && !rdma_query_addrinfo(id, &found));
    MUST(!rdma_resolve_addr(id, NULL, found->ai_dst_addr, 1000));
    MUST(!rdma_get_cm_event(channel, &event) && event->event == RDMA_CM_EVENT_ADDR_RESOLVED);
    MUST(!rdma_ack_cm_event(event));
    return rdma_destroy_id(id);
}
#endif
