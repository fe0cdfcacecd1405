/* Compares a connection's ends when it is first used, since either may be set up again before. */
#include "library/peers.h"

#include <unistd.h>

#include "library/findings.h"

enum {
    PROBES = 16,
    PSN_MASK = 0xffffff,
    REMOTE_WRITES = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
};

static struct end *place_for(uint32_t number, unsigned probe)
{
    return &world.board->ends[(number + probe) % BOARD_ENDS];
}

static struct end *find_end(uint32_t number, const void *gid)
{
    for (unsigned probe = 0; probe < PROBES; probe++) {
        struct end *end = place_for(number, probe);
        uint64_t owner = atomic_load_explicit(&end->owner, memory_order_acquire);

        if (owner && (uint32_t)owner == number && !memcmp(end->gid, gid, sizeof(end->gid)))
            return end;
    }
    return NULL;
}

/* NULL unless the peer is of this run, and connected back to us. */
static struct end *peer_end(const struct qp *qp)
{
    struct end *peer = qp->end ? find_end(qp->end->peer, qp->end->peer_gid) : NULL;

    return peer && peer->peer == qp->object.number &&
                   !memcmp(peer->peer_gid, qp->end->gid, sizeof(peer->peer_gid))
               ? peer
               : NULL;
}

void peers_publish(struct qp *qp, const union ibv_gid *gid)
{
    uint64_t pid = (uint64_t)getpid() << 32;
    /* The device has given us the number, so a process that shows it has gone. */
    struct end *end = find_end(qp->object.number, gid);

    if (end)
        end->owner = pid | UINT32_MAX;
    for (unsigned probe = 0; !end && probe < PROBES; probe++) {
        struct end *place = place_for(qp->object.number, probe);

        if (atomic_compare_exchange_strong(&place->owner, &(uint64_t){0}, pid | UINT32_MAX))
            end = place;
    }
    if (!end)
        return;
    end->peer_was_known = false;
    end->peer = qp->attr.dest_qp_num;
    memcpy(end->gid, gid, sizeof(*gid));
    memcpy(end->peer_gid, &qp->attr.ah_attr.grh.dgid, sizeof(*gid));
    end->mtu = 128U << qp->attr.path_mtu;
    end->receive_psn = qp->attr.rq_psn & PSN_MASK;
    end->read_resources = qp->attr.max_dest_rd_atomic;
    end->counts_receives = !qp->verbs->srq;
    end->notes_writes = qp->sends_known;
    end->connected = qp->connected->trace;
    end->receives = qp->receives_posted;
    end->owner = pid | qp->object.number;
    qp->end = end;
}

static bool has_unknown_writer(const struct qp *qp)
{
    const struct end *peer = peer_end(qp);

    return qp->writable && !(peer ? peer->notes_writes : qp->end && qp->end->peer_was_known);
}

void peers_withdraw(struct qp *qp)
{
    world.writer_unknown |= has_unknown_writer(qp);
    qp->writable = false;
    struct end *peer = peer_end(qp);

    if (peer)
        peer->peer_was_known = qp->sends_known;
    if (qp->end)
        qp->end->owner = 0;
    qp->end = NULL;
}

void peers_update(const struct qp *qp)
{
    if (!qp->end)
        return;
    qp->end->read_resources = qp->attr.max_dest_rd_atomic;
    atomic_store_explicit(&qp->end->receives, qp->receives_posted, memory_order_release);
}

static void compare(struct qp *qp, const struct end *peer)
{
    const struct trace *here = trace_of(qp->connected);
    uint32_t psn = qp->attr.sq_psn & PSN_MASK, number = qp->attr.dest_qp_num;
    int pid = (int)(peer->owner >> 32);

    if (qp->end->mtu != peer->mtu)
        report_traces(RULE_MTU_MISMATCH, here, &peer->connected,
                      "QP %u has a path MTU of %u, but its peer, QP %u of pid %d, has %u",
                      qp->object.number, qp->end->mtu, number, pid, peer->mtu);
    /* UC takes any PSN at the start of a message. */
    if (qp->verbs->qp_type == IBV_QPT_RC && psn != peer->receive_psn)
        report_traces(RULE_PSN_MISMATCH, here, &peer->connected,
                      "QP %u sends from PSN 0x%x, but its peer, QP %u of pid %d, expects 0x%x",
                      qp->object.number, psn, number, pid, peer->receive_psn);
    qp->compared = true;
}

void peers_check_send(struct qp *qp, const struct request *request)
{
    bool reads = request->kind == REQUEST_READ && !qp->reads_compared;
    bool impatient = request->two_sided && !qp->attr.rnr_retry && qp->verbs->qp_type == IBV_QPT_RC;

    qp->receives_needed += request->two_sided;
    if (qp->compared && !reads && !impatient)
        return;
    const struct end *peer = qp->failed || qp->verbs->state != IBV_QPS_RTS ? NULL : peer_end(qp);

    if (!peer)
        return;
    if (!qp->compared)
        compare(qp, peer);
    if (reads && qp->attr.max_rd_atomic > peer->read_resources)
        report_traces(RULE_READ_RESOURCES, trace_of(qp->connected), &peer->connected,
                      "QP %u reads with max_rd_atomic %u, but its peer, QP %u of pid %d, has "
                      "max_dest_rd_atomic %u",
                      qp->object.number, qp->attr.max_rd_atomic, qp->attr.dest_qp_num,
                      (int)(peer->owner >> 32), peer->read_resources);
    qp->reads_compared |= reads;
    if (impatient && peer->counts_receives && peer->receives < qp->receives_needed) {
        report(RULE_RECEIVER_NOT_READY, qp->connected, request->posted,
               REQUEST_FORMAT " was posted before QP %u had a receive for it, and rnr_retry is 0",
               REQUEST_WORDS(request), qp->attr.dest_qp_num);
        qp->rnr_reported = true;
    }
}

static struct written *written_with(uint32_t rkey)
{
    return &world.board->written[(rkey * 0x9e3779b1U >> 16) % BOARD_KEYS];
}

static void raise_to(_Atomic uint64_t *value, uint64_t least)
{
    for (uint64_t old = *value; old < least && !atomic_compare_exchange_weak(value, &old, least);)
        continue;
}

void peers_note_write(uint32_t rkey, uint64_t address, uint64_t length)
{
    if (!length)
        return;
    raise_to(&written_with(rkey)->inverted_start, ~address);
    raise_to(&written_with(rkey)->end, address + length);
}

static bool region_may_be_written(const struct region *region, const struct buffer *buffer,
                                  bool by_anyone)
{
    uintptr_t start = (uintptr_t)buffer->bytes;

    if (!ranges_overlap(region->address, region->length, start, buffer->length))
        return false;
    if (region->access & IBV_ACCESS_MW_BIND)
        return true;
    const struct written *written = written_with(region->rkey);
    uint64_t first = ~written->inverted_start - region->iova + region->address;
    uint64_t end = written->end - region->iova + region->address;

    /* Keys that share a place can put its bounds outside the region, where they may wrap. */
    return (region->access & REMOTE_WRITES) &&
           (by_anyone ||
            (written->end && (first > end || (first < start + buffer->length && start < end))));
}

bool peers_may_have_written(const struct buffer *buffer)
{
    bool by_anyone = world.writer_unknown;

    list_for_each (context, &world.contexts, struct context, object.link) {
        const struct qp *qp;

        for (size_t cursor = 0; !by_anyone && (qp = map_next(&context->qps, &cursor));)
            by_anyone = has_unknown_writer(qp);
    }
    /* The same memory may be in other regions than the request's own. */
    list_for_each (context, &world.contexts, struct context, object.link) {
        const struct region *region;

        for (size_t cursor = 0; (region = map_next(&context->regions, &cursor));) {
            if (region_may_be_written(region, buffer, by_anyone))
                return true;
        }
    }
    return false;
}
