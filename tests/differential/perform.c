/* Carries out a step, and notes what a program can see afterwards. */
#include <poll.h>

#include "request.h"
#include "trace.h"

/* How long to wait for an effect that is due. rxe has its effects at once or never, and needs less.
 */
static int wait_ms(void)
{
    return (int)setting("RNIC_TEST_WAIT_MS", DEADLINE_SECONDS * 1000L);
}

static int64_t hash_of(const uint8_t *bytes)
{
    uint32_t hash = 0;

    for (size_t i = 0; i < ARENA; i++)
        hash = hash * 16777619 + bytes[i];
    return hash;
}

static int64_t change_of(const uint8_t *bytes, int64_t before)
{
    int64_t now = hash_of(bytes);

    return now == before ? ABSENT : now;
}

static int64_t take_event(struct ibv_context *context, int milliseconds)
{
    struct ibv_async_event event;

    if (!is_readable(context->async_fd, milliseconds))
        return ABSENT;
    assert_done(ibv_get_async_event(context, &event));
    ibv_ack_async_event(&event);
    return event.event_type;
}

static bool take_receive(struct ibv_wc *wc, int milliseconds)
{
    while (!ibv_poll_cq(there.recv_cq, 1, wc)) {
        if (!milliseconds--)
            return false;
        poll(NULL, 0, 1);
    }
    return true;
}

static void watch_requester(int64_t *seen)
{
    struct ibv_wc wc = next_completion(here.send_cq);

    if (wc.wr_id == REQUEST_ID) {
        seen[SEND_STATUS] = wc.status;
        seen[SEND_OPCODE] = wc.status ? ABSENT : (int)wc.opcode;
        wc = next_completion(here.send_cq);
    }
    ck_assert_uint_eq(wc.wr_id, MARKER);
    seen[NEXT_STATUS] = wc.status;
}

static bool is_marker(const struct ibv_wc *wc)
{
    return wc->wc_flags & IBV_WC_WITH_IMM && wc->imm_data == MARKER;
}

static void watch_responder(const struct request *request, const struct step *step, int64_t *seen)
{
    bool flushed = seen[RESPONDER_STATE] == IBV_QPS_ERR && !there.qp->srq;
    int wait = seen[NEXT_STATUS] == IBV_WC_SUCCESS || flushed ? wait_ms() : 0;
    struct ibv_wc wc;

    if (!take_receive(&wc, wait))
        return;
    seen[RECEIVE_STATUS] = wc.status;
    if (wc.status)
        return;
    seen[RECEIVE_OPCODE] = wc.opcode;
    seen[RECEIVE_LENGTH] = wc.byte_len;
    seen[RECEIVE_FLAGS] = wc.wc_flags & (step->type == IBV_QPT_UD ? ~0 : ~IBV_WC_GRH);
    if (step->action == SEND_INV)
        seen[RECEIVE_IMMEDIATE] = wc.invalidated_rkey == request->window->rkey;
    else if (wc.wc_flags & IBV_WC_WITH_IMM)
        seen[RECEIVE_IMMEDIATE] = wc.imm_data;
    if (!is_marker(&wc))
        take_receive(&wc, wait);
}

/* A responder that fails says so with a receive or else with an event, and leaves its SRQ with one.
 */
static bool event_is_due(const int64_t *seen)
{
    return seen[RESPONDER_STATE] == IBV_QPS_ERR &&
           (there.qp->srq || seen[RECEIVE_STATUS] == ABSENT ||
            seen[RECEIVE_STATUS] == IBV_WC_WR_FLUSH_ERR);
}

/* A message whose last packet is refused may have left its first ones in its destination. */
static void blank_undefined_bytes(const struct step *step)
{
    if (step->mistake == SHORT_RECEIVE)
        memset(there.memory + step->remote_offset, 0, step->length - 1);
    else if (step->mistake == NO_RECEIVE && step->action == WRITE_IMM)
        memset(there.memory + step->remote_offset, 0, step->length);
}

static void transfer(const struct step *step, int64_t *seen)
{
    blank_undefined_bytes(step);

    int64_t before[] = {hash_of(here.memory), hash_of(there.memory)};
    struct request request;

    request_prepare(&request, step);
    seen[RESULT] = try_post(here.qp, request.work);
    if (!seen[RESULT]) {
        post(request.marker);
        watch_requester(seen);
    }
    if (step->mistake != NONE)
        let_device_run();
    seen[RESPONDER_STATE] = state_of(there.qp);
    if (!seen[RESULT])
        watch_responder(&request, step, seen);
    seen[RESPONDER_EVENT] = take_event(there.context, event_is_due(seen) ? wait_ms() : 0);
    seen[REQUESTER_EVENT] = take_event(here.context, 0);
    seen[REQUESTER_STATE] = state_of(here.qp);
    seen[REQUESTER_MEMORY] = change_of(here.memory, before[0]);
    blank_undefined_bytes(step);
    seen[RESPONDER_MEMORY] = change_of(there.memory, before[1]);
    if (request.window)
        assert_done(destroy(request.window));
}

static void modify(const struct step *step, int64_t *seen)
{
    struct ibv_qp *qp = add_qp(&here, step->type);

    raise_to(qp, step->from, NO_SUCH_QP);
    path.qp_state = step->to;
    seen[RESULT] = ibv_modify_qp(qp, &path, step->mask);
    seen[REQUESTER_STATE] = state_of(qp);
    assert_done(destroy(qp));
}

static void try_registration(const struct step *step, int64_t *seen)
{
    struct ibv_mr *mr = ibv_reg_mr(here.pd, here.memory, ARENA, step->flags);

    seen[RESULT] = mr ? ibv_dereg_mr(mr) : errno;
}

struct observation step_perform(const struct step *step)
{
    struct observation seen;

    for (int field = 0; field < FIELD_COUNT; field++)
        seen.fields[field] = ABSENT;
    if (step->action == MODIFY)
        modify(step, seen.fields);
    else if (step->action == REGISTER)
        try_registration(step, seen.fields);
    else if (step->action == RESIZE)
        extra_resize(step, seen.fields);
    else if (step->action == MULTICAST)
        extra_multicast(step, seen.fields);
    else if (step_needs_builder(step))
        extra_place(step, seen.fields);
    else
        transfer(step, seen.fields);
    return seen;
}
