/* Keeps what the network has lately said of peers' addresses, to explain their silence. */
#include "base/clock.h"
#include "engine/wire/codec.h"
#include "fabric/fabric.h"

#define REMEMBERED_NS (60 * NS_PER_S)

enum {
    LONGEST_HEADERS = ROCE_IPV6_HEADERS + ROCE_MAX_OVERHEAD
};

void troubles_note(struct fabric *fabric, uint32_t heard_by, const struct ext_fault *fault)
{
    struct trouble *slot = fabric->troubles;

    if (fault->reason < EXT_FAULT_ROUTE_MTU || fault->reason > EXT_FAULT_UNREACHABLE)
        return;
    for (struct trouble *each = fabric->troubles; each < fabric->troubles + FABRIC_TROUBLES;
         each++) {
        if (each->heard_by == heard_by &&
            !memcmp(each->fault.peer_gid, fault->peer_gid, sizeof(fault->peer_gid))) {
            slot = each;
            break;
        }
        slot = each->at_ns < slot->at_ns ? each : slot;
    }
    *slot = (struct trouble){*fault, heard_by, clock_now_ns()};
}

void fabric_explain_silence(const struct fabric_qp *qp, struct ext_fault *fault)
{
    const struct fabric *fabric = qp->member->fabric;
    uint64_t silent_ns = MIN(fault->detail[1], REMEMBERED_NS), now = clock_now_ns();

    for (const struct trouble *each = fabric->troubles; each < fabric->troubles + FABRIC_TROUBLES;
         each++) {
        /* Small packets get through a route that is too narrow, so that peer may have been heard.
         */
        uint64_t span_ns = each->fault.reason == EXT_FAULT_ROUTE_MTU ? REMEMBERED_NS : silent_ns;

        if (!each->at_ns || now - each->at_ns > span_ns ||
            (each->heard_by && each->heard_by != qp->member->id) ||
            memcmp(each->fault.peer_gid, fault->peer_gid, sizeof(fault->peer_gid)) != 0 ||
            (each->fault.reason == EXT_FAULT_ROUTE_MTU &&
             each->fault.detail[0] > qp->attributes.mtu + LONGEST_HEADERS))
            continue;
        fault->reason = each->fault.reason;
        memcpy(fault->detail, each->fault.detail, sizeof(fault->detail));
        if (fault->reason == EXT_FAULT_ROUTE_MTU)
            fault->detail[1] = qp->attributes.mtu;
        return;
    }
}
