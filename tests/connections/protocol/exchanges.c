/* One connection, with one thing going wrong. */
#include "network.h"

#define ALL 1000
#define A_FEW_RETRIES (5000 * MS)

static struct node *const a = &network.a, *const b = &network.b;
static struct end *client, *const server = &network.b.ends[0];

TEST_FIXTURE(network_open, network_close);

static void ask(void)
{
    client = start(a, CM_REQ, 100);
    run_for(A_FEW_RETRIES);
    ck_assert_uint_eq(b->end_count, 1);
}

static void establish(void)
{
    ask();
    ck_assert_int_eq(accept_with(server, 200), 0);
    for (int waited = 0; waited < 50 && !client->notices[CM_NOTICE_REPLY]; waited++)
        run_for(100 * MS);
    ck_assert_int_eq(accept_with(client, 0), 0);
    run_for(A_FEW_RETRIES);
    assert_state(client, "established");
    assert_state(server, "established");
}

static const enum cm_kind needed[] = {CM_REQ, CM_MRA, CM_REP, CM_RTU, CM_DREQ, CM_DREP};

TEST_EACH(a_connection_survives_the_loss_of_any_one_message, needed)
{
    a->lose[needed[_i]] = b->lose[needed[_i]] = 1;
    establish();
    ck_assert_int_eq(cm_disconnect(client->connection), 0);
    run_for(A_FEW_RETRIES);
    ck_assert_int_eq(cm_disconnect(server->connection), 0);
    run_for(A_FEW_RETRIES);
    ck_assert(client->notices[CM_NOTICE_REPLY] == 1 && server->notices[CM_NOTICE_ESTABLISHED] == 1);
    for (int i = 0; i < 2; i++) {
        ck_assert_uint_eq((i ? server : client)->notices[CM_NOTICE_DISCONNECTED], 1);
        ck_assert_uint_eq((i ? server : client)->notices[CM_NOTICE_TIME_WAIT_OVER], 1);
    }
    ck_assert(!a->lose[needed[_i]] || !b->lose[needed[_i]]);
}

TEST(a_silent_peer_is_unreachable_after_the_last_retry)
{
    a->lose[CM_REQ] = ALL;
    client = start(a, CM_REQ, 100);
    run_for(17000 * MS);
    assert_state(client, "req_sent");
    run_for(1000 * MS);
    ck_assert_uint_eq(client->notices[CM_NOTICE_UNREACHABLE], 1);
    ck_assert_uint_eq(a->sent[CM_REQ], 1 + CM_MAX_RETRIES);
}

TEST(a_slow_program_gets_more_time_but_not_for_ever)
{
    ask();
    run_for(60000 * MS);
    assert_state(client, "req_sent");
    ck_assert_uint_eq(a->sent[CM_REQ], 2);
    run_for(LONGER_THAN_ANY_TIMER);
    ck_assert_uint_eq(client->notices[CM_NOTICE_UNREACHABLE], 1);
    ck_assert_uint_eq(server->notices[CM_NOTICE_REJECTED], 1);
}

TEST(a_busy_listener_is_asked_again)
{
    b->verdict = CM_REQUEST_BUSY;
    client = start(a, CM_REQ, 100);
    run_for(A_FEW_RETRIES);
    b->verdict = 0;
    run_for(A_FEW_RETRIES);
    ck_assert_uint_eq(b->end_count, 1);
}

TEST(a_lost_rejection_is_repeated_and_the_program_is_asked_once)
{
    b->lose[CM_REJ] = 2;
    client = start(a, CM_REQ, 100);
    run_for(MS);
    ck_assert_int_eq(cm_reject(server->connection, &(struct cm_message){.private_data = "no"}), 0);
    run_for(A_FEW_RETRIES);
    ck_assert_uint_eq(client->heard.reason, CM_REJECT_CONSUMER);
    ck_assert_str_eq((char *)client->heard.private_data, "no");
    ck_assert_uint_eq(b->end_count, 1);
}

TEST(a_disconnect_that_nobody_answers_ends_by_timeout)
{
    establish();
    a->lose[CM_DREQ] = ALL;
    cm_disconnect(client->connection);
    run_for(LONGER_THAN_ANY_TIMER);
    ck_assert_uint_eq(client->notices[CM_NOTICE_DISCONNECT_TIMED_OUT], 1);
    ck_assert_uint_eq(client->notices[CM_NOTICE_TIME_WAIT_OVER], 1);
}

TEST(a_disconnect_that_overtakes_the_rtu_shows_both)
{
    ask();
    accept_with(server, 200);
    run_for(MS);
    a->lose[CM_RTU] = 1;
    accept_with(client, 0);
    cm_disconnect(client->connection);
    run_for(MS);
    ck_assert(server->notices[CM_NOTICE_ESTABLISHED] && server->notices[CM_NOTICE_DISCONNECTED]);
}

TEST(a_disconnect_that_overtakes_the_reply_leaves_nothing_half_open)
{
    ask();
    b->lose[CM_REP] = 1;
    accept_with(server, 200);
    struct cm_message reply = b->last_sent;

    cm_disconnect(server->connection);
    run_for(MS);
    inject(a, &b->address, &reply);
    ck_assert(client->notices[CM_NOTICE_REJECTED] && !client->notices[CM_NOTICE_REPLY]);
    ck_assert_uint_eq(server->notices[CM_NOTICE_DISCONNECTED], 1);
}

TEST(a_queue_pair_that_is_offered_anew_ends_its_stale_connection)
{
    establish();
    a->lose[CM_DREQ] = ALL;
    release(client);
    run_for(LONGER_THAN_ANY_TIMER);
    assert_state(server, "established");

    client = start(a, CM_REQ, 100);
    run_for(MS);
    ck_assert_uint_eq(client->heard.reason, CM_REJECT_STALE);
    ck_assert_uint_eq(server->notices[CM_NOTICE_DISCONNECTED], 1);
    start(a, CM_REQ, 100);
    run_for(MS);
    ck_assert_uint_eq(b->end_count, 2);
}

TEST(a_request_repeated_during_time_wait_makes_no_connection)
{
    client = start(a, CM_REQ, 100);
    struct cm_message request = a->last_sent;

    run_for(MS);
    accept_with(server, 200);
    release(server);
    run_for(MS);
    inject(b, &a->address, &request);
    ck_assert_uint_eq(b->last_sent.reason, CM_REJECT_STALE);
    ck_assert_uint_eq(b->end_count, 1);
}

TEST(a_disconnect_needs_the_peers_address_both_ids_and_the_queue_pair)
{
    establish();
    const struct cm_message right = {
        .kind = CM_DREQ,
        .local_id = client->connection->local_id,
        .remote_id = server->connection->local_id,
        .terms.qpn = 200,
    };
    struct cm_message wrong[] = {right, right, right};

    wrong[0].local_id++;
    wrong[1].remote_id++;
    wrong[2].terms.qpn++;
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        inject(b, &a->address, &wrong[i]);
    inject(b, &in6addr_loopback, &right);
    assert_state(server, "established");
    inject(b, &a->address, &right);
    assert_state(server, "dreq_received");
}

TEST(a_request_for_another_transport_or_from_another_gid_is_rejected)
{
    struct cm_message request = {
        .kind = CM_REQ, .local_id = 1, .path = {.local = a->address, .remote = b->address}};

    inject(b, &in6addr_loopback, &request);
    ck_assert_uint_eq(b->last_sent.reason, CM_REJECT_INVALID_GID);
    request.transport = 2; /* RD */
    inject(b, &a->address, &request);
    ck_assert_uint_eq(b->last_sent.reason, CM_REJECT_INVALID_TRANSPORT);
    ck_assert_uint_eq(b->end_count, 0);
}

TEST(a_service_is_found_though_question_and_answer_are_each_lost)
{
    a->lose[CM_SIDR_REQ] = b->lose[CM_SIDR_REP] = 1;
    client = start(a, CM_SIDR_REQ, 0);
    run_for(A_FEW_RETRIES);
    accept_with(server, 200);
    run_for(A_FEW_RETRIES);
    ck_assert_uint_eq(client->notices[CM_NOTICE_SIDR_ANSWER], 1);
    ck_assert_uint_eq(client->heard.terms.qpn, 200);
    ck_assert_uint_eq(b->end_count, 1);
}
