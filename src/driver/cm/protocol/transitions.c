/* What each input does to a connection in each state. */
#include "cm/protocol/connection.h"

#include <string.h>

#define TIME_WAIT_TIMEOUT_MAX 20 /* 4.3 s */

enum timer {
    TIMER_NONE,
    TIMER_RETRY,     /* repeats the last message until the retries are spent */
    TIMER_TIME_WAIT, /* lets the connection's packets leave the network */
    TIMER_LINGER,    /* outlasts a few of the peer's retries */
};

static const struct state {
    const char *name;
    enum timer timer;
    bool uses_qp; /* the peer's queue pair cannot be in another connection */
} states[CM_STATES] = {
    [CM_CLOSED] = {"closed", TIMER_NONE, false},
    [CM_REQ_SENT] = {"req_sent", TIMER_RETRY, false},
    [CM_REQ_RECEIVED] = {"req_received", TIMER_NONE, true},
    [CM_REP_SENT] = {"rep_sent", TIMER_RETRY, true},
    [CM_REP_RECEIVED] = {"rep_received", TIMER_NONE, true},
    [CM_ESTABLISHED] = {"established", TIMER_NONE, true},
    [CM_DREQ_SENT] = {"dreq_sent", TIMER_RETRY, false},
    [CM_DREQ_RECEIVED] = {"dreq_received", TIMER_NONE, false},
    [CM_TIME_WAIT] = {"time_wait", TIMER_TIME_WAIT, false},
    [CM_SIDR_SENT] = {"sidr_sent", TIMER_RETRY, false},
    [CM_SIDR_RECEIVED] = {"sidr_received", TIMER_NONE, false},
    [CM_ANSWERED] = {"answered", TIMER_LINGER, false},
};

enum action {
    ACTION_INVALID,
    ACTION_NONE,
    ACTION_SEND,
    ACTION_REPEAT,
    ACTION_WAIT_LONGER,
};

struct transition {
    enum action action;
    enum cm_state next;
    enum cm_kind kind; /* to send */
    uint16_t reason;   /* in it, unless the owner gave one */
    uint16_t notices;  /* a bit for each, told in the order of enum cm_notice */
};

#define GO(state) .action = ACTION_NONE, .next = CM_##state
#define SEND(message, state) .action = ACTION_SEND, .kind = CM_##message, .next = CM_##state
#define REFUSE(why, state) SEND(REJ, state), .reason = CM_REJECT_##why
#define REPEAT(state) .action = ACTION_REPEAT, .next = CM_##state
#define WAIT_LONGER(state) .action = ACTION_WAIT_LONGER, .next = CM_##state
#define TELL(notice) .notices = 1 << CM_NOTICE_##notice

static const struct transition transitions[CM_STATES][CM_INPUTS] = {
    [CM_REQ_SENT][CM_REP] = {GO(REP_RECEIVED), TELL(REPLY)},
    [CM_REQ_SENT][CM_MRA] = {WAIT_LONGER(REQ_SENT)},
    [CM_REQ_SENT][CM_REJ] = {GO(CLOSED), TELL(REJECTED)},
    /* It has overtaken the REP, which must then establish nothing. */
    [CM_REQ_SENT][CM_DREQ] = {SEND(DREP, CLOSED), .reason = CM_REJECT_CONSUMER, TELL(REJECTED)},
    [CM_REQ_SENT][CM_INPUT_STALE] = {REFUSE(STALE, ANSWERED), TELL(REJECTED)},
    [CM_REQ_SENT][CM_INPUT_RELEASE] = {REFUSE(TIMEOUT, CLOSED)},
    [CM_REQ_SENT][CM_INPUT_TIMEOUT] = {REFUSE(TIMEOUT, CLOSED), TELL(UNREACHABLE)},

    [CM_REQ_RECEIVED][CM_REQ] = {SEND(MRA, REQ_RECEIVED)},
    [CM_REQ_RECEIVED][CM_REJ] = {GO(CLOSED), TELL(REJECTED)},
    [CM_REQ_RECEIVED][CM_INPUT_ACCEPT] = {SEND(REP, REP_SENT)},
    [CM_REQ_RECEIVED][CM_INPUT_REJECT] = {REFUSE(CONSUMER, ANSWERED)},
    [CM_REQ_RECEIVED][CM_INPUT_RELEASE] = {REFUSE(CONSUMER, ANSWERED)},
    [CM_REQ_RECEIVED][CM_INPUT_STALE] = {REFUSE(STALE, ANSWERED), TELL(REJECTED)},

    /* The peer may be established already, so only a DREQ, which is repeated, ends this safely. */
    [CM_REP_SENT][CM_REQ] = {REPEAT(REP_SENT)},
    [CM_REP_SENT][CM_MRA] = {WAIT_LONGER(REP_SENT)},
    [CM_REP_SENT][CM_RTU] = {GO(ESTABLISHED), TELL(ESTABLISHED)},
    [CM_REP_SENT][CM_REJ] = {GO(CLOSED), TELL(REJECTED)},
    [CM_REP_SENT][CM_DREQ] = {GO(DREQ_RECEIVED), TELL(ESTABLISHED) | 1 << CM_NOTICE_DISCONNECTED},
    [CM_REP_SENT][CM_INPUT_ESTABLISH] = {GO(ESTABLISHED), TELL(ESTABLISHED)},
    [CM_REP_SENT][CM_INPUT_DISCONNECT] = {SEND(DREQ, DREQ_SENT)},
    [CM_REP_SENT][CM_INPUT_RELEASE] = {SEND(DREQ, DREQ_SENT)},
    [CM_REP_SENT][CM_INPUT_STALE] = {REFUSE(STALE, ANSWERED), TELL(REJECTED)},
    [CM_REP_SENT][CM_INPUT_TIMEOUT] = {REFUSE(TIMEOUT, ANSWERED), TELL(UNREACHABLE)},

    [CM_REP_RECEIVED][CM_REP] = {SEND(MRA, REP_RECEIVED)},
    [CM_REP_RECEIVED][CM_REJ] = {GO(CLOSED), TELL(REJECTED)},
    [CM_REP_RECEIVED][CM_DREQ] = {SEND(DREP, CLOSED), .reason = CM_REJECT_CONSUMER, TELL(REJECTED)},
    [CM_REP_RECEIVED][CM_INPUT_ACCEPT] = {SEND(RTU, ESTABLISHED)},
    [CM_REP_RECEIVED][CM_INPUT_REJECT] = {REFUSE(CONSUMER, ANSWERED)},
    [CM_REP_RECEIVED][CM_INPUT_RELEASE] = {REFUSE(CONSUMER, ANSWERED)},
    [CM_REP_RECEIVED][CM_INPUT_STALE] = {REFUSE(STALE, ANSWERED), TELL(REJECTED)},

    [CM_ESTABLISHED][CM_REP] = {REPEAT(ESTABLISHED)},
    [CM_ESTABLISHED][CM_REJ] = {GO(TIME_WAIT), TELL(DISCONNECTED)},
    [CM_ESTABLISHED][CM_DREQ] = {GO(DREQ_RECEIVED), TELL(DISCONNECTED)},
    [CM_ESTABLISHED][CM_INPUT_DISCONNECT] = {SEND(DREQ, DREQ_SENT)},
    [CM_ESTABLISHED][CM_INPUT_RELEASE] = {SEND(DREQ, DREQ_SENT)},
    [CM_ESTABLISHED][CM_INPUT_STALE] = {SEND(DREQ, DREQ_SENT)},

    [CM_DREQ_SENT][CM_DREP] = {GO(TIME_WAIT), TELL(DISCONNECTED)},
    [CM_DREQ_SENT][CM_DREQ] = {SEND(DREP, TIME_WAIT), TELL(DISCONNECTED)},
    [CM_DREQ_SENT][CM_REJ] = {GO(TIME_WAIT), TELL(DISCONNECTED)},
    [CM_DREQ_SENT][CM_INPUT_TIMEOUT] = {GO(TIME_WAIT), TELL(DISCONNECT_TIMED_OUT)},

    /* The DREP says that our queue pair has stopped, which only its owner knows. */
    [CM_DREQ_RECEIVED][CM_INPUT_DISCONNECT] = {SEND(DREP, TIME_WAIT)},
    [CM_DREQ_RECEIVED][CM_INPUT_RELEASE] = {SEND(DREP, TIME_WAIT)},

    [CM_TIME_WAIT][CM_REQ] = {REFUSE(STALE, TIME_WAIT)},
    [CM_TIME_WAIT][CM_REP] = {REFUSE(STALE, TIME_WAIT)},
    [CM_TIME_WAIT][CM_DREQ] = {SEND(DREP, TIME_WAIT)},
    [CM_TIME_WAIT][CM_INPUT_TIMEOUT] = {GO(CLOSED), TELL(TIME_WAIT_OVER)},

    [CM_SIDR_SENT][CM_SIDR_REP] = {GO(CLOSED), TELL(SIDR_ANSWER)},
    [CM_SIDR_SENT][CM_INPUT_RELEASE] = {GO(CLOSED)},
    [CM_SIDR_SENT][CM_INPUT_TIMEOUT] = {GO(CLOSED), TELL(UNREACHABLE)},

    [CM_SIDR_RECEIVED][CM_INPUT_ACCEPT] = {SEND(SIDR_REP, ANSWERED), .reason = CM_SIDR_SUCCESS},
    [CM_SIDR_RECEIVED][CM_INPUT_REJECT] = {SEND(SIDR_REP, ANSWERED), .reason = CM_SIDR_REJECTED},
    [CM_SIDR_RECEIVED][CM_INPUT_RELEASE] = {SEND(SIDR_REP, ANSWERED), .reason = CM_SIDR_REJECTED},

    [CM_ANSWERED][CM_REQ] = {REPEAT(ANSWERED)},
    [CM_ANSWERED][CM_REP] = {REPEAT(ANSWERED)},
    [CM_ANSWERED][CM_RTU] = {REPEAT(ANSWERED)},
    [CM_ANSWERED][CM_DREQ] = {REPEAT(ANSWERED)},
    [CM_ANSWERED][CM_SIDR_REQ] = {REPEAT(ANSWERED)},
    [CM_ANSWERED][CM_INPUT_TIMEOUT] = {GO(CLOSED)},
};

const char *cm_state_name(enum cm_state state)
{
    return states[state].name;
}

void cm_enter(struct cm_connection *connection, enum cm_state state)
{
    connection->state = state;
    connection->retries_left = connection->max_retries;
    connection->extended = false;
    if (!states[state].uses_qp)
        cm_connection_forget_qp(connection);
    if (state == CM_CLOSED)
        cm_connection_forget_peer(connection);

    switch (states[state].timer) {
    case TIMER_NONE:
        list_remove(&connection->timer);
        break;
    case TIMER_RETRY:
        cm_connection_set_timer(connection, connection->timeout);
        break;
    case TIMER_TIME_WAIT:
        cm_connection_set_timer(connection,
                                MIN(connection->path.ack_timeout, TIME_WAIT_TIMEOUT_MAX));
        break;
    case TIMER_LINGER:
        cm_connection_set_timer(connection, connection->timeout + 2);
        break;
    }
}

static enum cm_subject subject_in(enum cm_state state)
{
    if (state == CM_REQ_RECEIVED)
        return CM_ABOUT_REQ;
    return state == CM_REP_RECEIVED ? CM_ABOUT_REP : CM_ABOUT_OTHER;
}

static void send_message(struct cm_connection *connection, const struct transition *transition,
                         const struct cm_message *answer)
{
    struct cm_agent *agent = connection->agent;

    if (transition->kind == CM_DREQ)
        connection->transaction = agent->ops->random(agent);
    struct cm_message message = {
        .kind = transition->kind,
        .transaction = connection->transaction,
        .local_id = connection->local_id,
        .remote_id = connection->remote_id,
        .service_id = connection->service_id,
        .guid = agent->guid,
        .terms = transition->kind == CM_DREQ ? connection->remote : connection->local,
        .local_timeout = CM_SERVICE_TIMEOUT,
        .subject = subject_in(connection->state),
        .reason = transition->reason,
    };

    if (answer) {
        memcpy(message.private_data, answer->private_data, sizeof(message.private_data));
        if (message.kind == CM_REJ && answer->reason)
            message.reason = answer->reason;
    }
    cm_message_encode(&message, connection->sent);
    cm_agent_send(agent, &connection->path, connection->sent);
}

static void tell_owner(struct cm_connection *connection, const struct transition *transition,
                       const struct cm_message *received)
{
    const struct cm_message own = {.kind = CM_REJ, .reason = transition->reason};

    for (unsigned notice = 0; notice < CM_NOTICES && connection->owner; notice++)
        if (transition->notices & 1 << notice)
            connection->agent->ops->notify(connection, notice,
                                           received && !own.reason ? received : &own);
}

bool cm_step(struct cm_connection *connection, unsigned input, const struct cm_message *message)
{
    const struct transition *transition = &transitions[connection->state][input];
    const struct cm_message *received = input < CM_KINDS ? message : NULL;

    if (transition->action == ACTION_INVALID)
        return false;
    if (input == CM_DREQ) {
        connection->transaction = message->transaction;
        connection->remote_id = message->local_id;
    }
    if (transition->action == ACTION_SEND)
        send_message(connection, transition, received ? NULL : message);
    if (transition->action == ACTION_REPEAT)
        cm_agent_send(connection->agent, &connection->path, connection->sent);
    /* Once for each send, so that a peer cannot keep us waiting for ever. */
    if (transition->action == ACTION_WAIT_LONGER && received && !connection->extended) {
        connection->extended = true;
        cm_connection_set_timer(connection, MAX(received->local_timeout, connection->timeout));
    }
    if (transition->next != connection->state)
        cm_enter(connection, transition->next);
    else if (received && input != CM_MRA)
        connection->agent->counters.duplicates++;
    tell_owner(connection, transition, received);
    if (connection->state == CM_CLOSED && !connection->owner)
        cm_connection_free(connection);
    return true;
}

void cm_timer_ended(struct cm_connection *connection)
{
    if (states[connection->state].timer != TIMER_RETRY || !connection->retries_left) {
        cm_step(connection, CM_INPUT_TIMEOUT, NULL);
        return;
    }
    connection->retries_left--;
    connection->extended = false;
    connection->agent->counters.retries++;
    cm_agent_send(connection->agent, &connection->path, connection->sent);
    cm_connection_set_timer(connection, connection->timeout);
}
