/*
 * Decides when an RC requester goes back to its first unacknowledged packet, and when it gives up.
 *
 * The ACK timeout is commonly 67 ms, far too long to wait for each lost NAK or last packet. So a
 * much shorter timer, from the measured round trip, sends probes that use up no retry.
 */
#include "engine/transport/turn.h"
#include "engine/transport/waits.h"

enum {
    RNR_FOR_EVER = 7,
    MOST_REPEATS = 16, /* NAKs for one PSN that are acted on; then the timers take over */
    MOST_BACKOFF = 10,
    PROBES_A_TIMEOUT = 4, /* backing off stops there, so that heavy loss is not taken for death */
};

static uint64_t probe_wait(const struct roce_qp *qp)
{
    uint64_t least = roce_path_loss_delay(qp->path);
    uint64_t most = roce_ack_timeout_ns(qp->limits.ack_timeout) / PROBES_A_TIMEOUT;
    uint64_t wait = least << MAX(qp->requester.probes, qp->path->backoff);

    return most ? MIN(wait, MAX(most, least)) : wait;
}

void roce_retry_start_timers(struct roce_qp *qp)
{
    struct roce_requester *rq = &qp->requester;

    if (!rq->timeout_at && qp->limits.ack_timeout) {
        rq->timeout_at = roce_owner_now(qp) + roce_ack_timeout_ns(qp->limits.ack_timeout);
        rq->timeout_epoch = rq->epoch;
    }
    if (qp->path && !rq->probe_at)
        rq->probe_at = roce_owner_now(qp) + probe_wait(qp);
    roce_wake_by(qp, rq->probe_at);
    roce_wake_by(qp, rq->timeout_at);
}

void roce_retry_progress(struct roce_qp *qp)
{
    struct roce_requester *rq = &qp->requester;

    if (!rq->running)
        return;
    if (rq->timed_at && rq->unacked > rq->timed_psn) {
        roce_path_measure(qp->path, roce_owner_now(qp) - rq->timed_at);
        rq->timed_at = 0;
    }
    /* An answer that covers more than the probe shows a delay or a lost ACK: the rest may stand. */
    if (rq->probe_end && rq->unacked > rq->probe_end)
        roce_requester_skip(qp, rq->probed_from);
    else if (rq->probe_end && rq->unacked < rq->unsent)
        roce_path_lost(qp);
    rq->probe_end = 0;

    rq->progressed = true;
    rq->peer_expects = 0;
    rq->recovering = false;
    rq->pace = ROCE_FLOWING;
    rq->retries = rq->rnr_retries = rq->repeats = rq->probes = 0;
    rq->probe_at = rq->resume_at = 0;
    rq->epoch++;
    /* With no path the timer runs on and finds the epoch changed, which spares a clock reading. */
    if (qp->path)
        rq->timeout_at = 0;
    roce_path_release(qp, rq->next - rq->unacked, true);
    if (rq->next > rq->unacked)
        roce_retry_start_timers(qp);
    roce_owner_schedule(qp);
}

static void go_back(struct roce_qp *qp, enum roce_pace pace)
{
    struct roce_requester *rq = &qp->requester;

    rq->pace = pace;
    rq->epoch++;
    rq->next = rq->asked = rq->unacked;
    rq->index = 0;
    rq->index_psn = rq->oldest_psn;
    rq->timed_at = rq->probe_at = 0;
    roce_path_release(qp, 0, false);
    roce_owner_count(qp, ROCE_EVENT_RETRY);
    roce_owner_schedule(qp);
}

static bool spend_retry(struct roce_qp *qp)
{
    if (qp->requester.retries++ < qp->limits.retries)
        return true;
    roce_requester_fail(qp, ROCE_RETRIES_EXCEEDED);
    return false;
}

void roce_retry_lost(struct roce_qp *qp)
{
    struct roce_requester *rq = &qp->requester;

    if (rq->pace == ROCE_HELD || rq->repeats == MOST_REPEATS)
        return;
    if (!rq->recovering && !spend_retry(qp))
        return;
    rq->recovering = true;
    rq->probe_end = 0;
    rq->repeats++;
    rq->timeout_at = 0; /* the wait for a place in the window is not the peer's fault */
    roce_path_lost(qp);
    go_back(qp, ROCE_FLOWING);
}

void roce_retry_not_ready(struct roce_qp *qp, const struct roce_packet *nak)
{
    struct roce_requester *rq = &qp->requester;

    if (rq->pace == ROCE_HELD)
        return;
    if (qp->limits.rnr_retries != RNR_FOR_EVER && nak->msn != ROCE_MSN_STOPPED &&
        rq->rnr_retries++ >= qp->limits.rnr_retries) {
        roce_requester_fail(qp, ROCE_RNR_RETRIES_EXCEEDED);
        return;
    }
    rq->retries = rq->repeats = rq->probes = 0;
    rq->timeout_at = rq->probe_end = 0;
    rq->resume_at = roce_owner_now(qp) + roce_rnr_wait_ns(nak->syndrome & ~ROCE_SYNDROME_KIND);
    go_back(qp, ROCE_HELD);
    roce_wake_by(qp, rq->resume_at);
}

static void probe(struct roce_qp *qp)
{
    struct roce_requester *rq = &qp->requester;
    const struct roce_fetch *fetch = roce_nth_fetch(rq, 0);

    if (!rq->probe_end)
        rq->probed_from = rq->next;
    rq->probe_end = rq->fetch_count && fetch->psn <= rq->unacked ? fetch->end : rq->unacked + 1;
    go_back(qp, ROCE_PROBING);
}

void roce_qp_time_out(struct roce_qp *qp, uint32_t epoch)
{
    struct roce_requester *rq = &qp->requester;

    if (!rq->running || epoch != rq->epoch || rq->unacked == rq->unsent)
        return;
    roce_owner_count(qp, ROCE_EVENT_TIMEOUT);
    if (!spend_retry(qp))
        return;
    rq->timeout_at = 0;
    probe(qp);
}

static void timeout_passed(struct roce_qp *qp)
{
    struct roce_requester *rq = &qp->requester;

    rq->timeout_at = 0;
    if (rq->unacked == rq->unsent)
        return;
    if ((qp->path || rq->timeout_epoch == rq->epoch) && roce_owner_is_silent(qp, rq->epoch))
        roce_qp_time_out(qp, rq->epoch);
    else
        roce_retry_start_timers(qp);
}

static void end_hold(struct roce_qp *qp)
{
    qp->requester.resume_at = 0;
    qp->requester.pace = ROCE_PROBING;
    roce_owner_schedule(qp);
}

void roce_qp_resume(struct roce_qp *qp)
{
    if (qp->requester.pace == ROCE_HELD && qp->limits.rnr_retries == RNR_FOR_EVER)
        end_hold(qp);
}

void roce_qp_expire(struct roce_qp *qp)
{
    struct roce_requester *rq = &qp->requester;
    uint64_t now = roce_owner_now(qp);

    qp->timer = 0;
    if (qp->paced_until && qp->paced_until <= now) {
        qp->paced_until = 0;
        roce_owner_schedule(qp);
    }
    roce_wake_by(qp, qp->paced_until);
    if (!rq->running)
        return;
    if (rq->resume_at && rq->resume_at <= now) {
        end_hold(qp);
    } else if (rq->timeout_at && rq->timeout_at <= now) {
        timeout_passed(qp);
    } else if (rq->probe_at && rq->probe_at <= now) {
        rq->probe_at = 0;
        rq->probes += rq->probes < MOST_BACKOFF;
        qp->path->backoff += rq->timed_at && qp->path->backoff < MOST_BACKOFF;
        if (qp->limits.retries) {
            roce_owner_count(qp, ROCE_EVENT_PROBE);
            probe(qp);
        } else {
            roce_path_release(qp, 0, false);
        }
    }
    if (!rq->running)
        return;
    roce_wake_by(qp, rq->resume_at);
    roce_wake_by(qp, rq->probe_at);
    roce_wake_by(qp, rq->timeout_at);
}
