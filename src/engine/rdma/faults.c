/* Tells the firmware what has gone wrong on a queue pair, and counts it. */
#include <string.h>

#include "engine/rdma/xrc.h"
#include "mana/cqe.h"

void qp_raise(struct engine_qp *qp, enum ext_event event)
{
    /* An XRC receive queue pair's events are the adapter's to raise. */
    if (qp_serves_xrc_srq(qp))
        return;
    if (qp->extended || event <= EXT_EVENT_QP_ACCESS_ERROR)
        engine_raise(qp->engine, event, qp->qpn);
}

static enum mana_port_counter counter_for(uint16_t code)
{
    static const struct {
        uint16_t first, last;
        enum mana_port_counter counter;
    } ranges[] = {
        {MANA_ERROR_PACKET_LENGTH, MANA_ERROR_PACKET_LENGTH, MANA_COUNTER_LOCAL_LENGTH_ERROR},
        {MANA_ERROR_REMOTE_KEY, MANA_ERROR_REMOTE_RANGE, MANA_COUNTER_REMOTE_ACCESS_ERROR},
        {MANA_ERROR_RECEIVE_TOO_SHORT, MANA_ERROR_RECEIVE_TOO_SHORT,
         MANA_COUNTER_LOCAL_LENGTH_ERROR},
        {MANA_ERROR_RECEIVE_WQE, MANA_ERROR_RECEIVE_WQE, MANA_COUNTER_MALFORMED_WQE},
        {MANA_ERROR_NAK_INVALID_REQUEST, MANA_ERROR_NAK_INVALID_REQUEST,
         MANA_COUNTER_NAK_INVALID_REQUEST},
        {MANA_ERROR_NAK_ACCESS, MANA_ERROR_NAK_ACCESS, MANA_COUNTER_NAK_ACCESS},
        {MANA_ERROR_NAK_OPERATION, MANA_ERROR_NAK_OPERATION, MANA_COUNTER_NAK_OPERATION},
        {MANA_ERROR_RNR_RETRIES_EXCEEDED, MANA_ERROR_RNR_RETRIES_EXCEEDED,
         MANA_COUNTER_RNR_RETRIES_EXCEEDED},
        {MANA_ERROR_RECEIVE_KEY, MANA_ERROR_RECEIVE_RANGE, MANA_COUNTER_LOCAL_PROTECTION_ERROR},
        {MANA_ERROR_RETRIES_EXCEEDED, MANA_ERROR_RETRIES_EXCEEDED, MANA_COUNTER_RETRIES_EXCEEDED},
        {MANA_ERROR_SEND_RIGHTS, MANA_ERROR_SEND_KEY, MANA_COUNTER_LOCAL_PROTECTION_ERROR},
        {MANA_ERROR_WQE_SIZE, MANA_ERROR_WQE_MTU, MANA_COUNTER_MALFORMED_WQE},
        {MANA_ERROR_MEMORY_FIRST, MANA_ERROR_MEMORY_LAST, MANA_COUNTER_LOCAL_PROTECTION_ERROR},
    };

    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
        if (code >= ranges[i].first && code <= ranges[i].last)
            return ranges[i].counter;
    }
    return MANA_COUNTER_LOCAL_QP_ERROR;
}

void qp_record_fault(struct engine_qp *qp, const struct ext_fault *fault)
{
    struct engine *engine = qp->engine;
    struct notice notice = {NOTICE_FAULT, engine->links.own, .fault = *fault};

    notice.fault.qpn = qp->qpn;
    if (qp_is_connected_type(qp)) {
        notice.fault.peer_qpn = qp->attributes.peer_qpn;
        memcpy(notice.fault.peer_gid, qp->attributes.path.destination_gid, sizeof(fault->peer_gid));
    }
    qp->status->counters[EXT_QP_COUNTER_ERRORS]++;
    engine->counters->mana[counter_for(fault->code)]++;
    engine->counters->mana[MANA_COUNTER_FATAL_ERRORS] += qp->type == QP_RC;
    engine->host->notify(engine->host, &notice);
}
