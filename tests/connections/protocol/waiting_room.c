/* Requests that wait for a server to listen again. */
#include "cm/waiting_room.h"

#include "network.h"

#define SERVICE 0x1061c06

static struct node *const a = &network.a, *const b = &network.b;
static struct waiting_room room;
static sd_event *loop;

static void open_room(void)
{
    network_open();
    ck_assert_int_ge(sd_event_new(&loop), 0);
    ck_assert_int_eq(waiting_room_open(&room, loop, &b->agent), 0);
}

static void close_room(void)
{
    waiting_room_close(&room);
    sd_event_unref(loop);
    network_close();
}

TEST_FIXTURE(open_room, close_room);

static bool admit(uint32_t number, uint64_t service_id)
{
    struct cm_message request = {
        .kind = CM_REQ,
        .local_id = number,
        .service_id = service_id,
        .terms.qpn = number,
        .path = {.local = a->address, .remote = b->address},
    };

    return waiting_room_admit(&room, &(struct cm_path){.local = b->address, .remote = a->address},
                              &request);
}

TEST(a_new_listener_gets_the_requests_for_its_service_only)
{
    ck_assert(admit(1, SERVICE + 1) && admit(2, SERVICE));
    waiting_room_call(&room, SERVICE);
    ck_assert_uint_eq(b->end_count, 1);
    ck_assert_uint_eq(b->ends[0].heard.local_id, 2);
}

TEST(requests_that_nobody_calls_are_rejected_in_the_end)
{
    b->verdict = CM_REJECT_INVALID_SERVICE;
    ck_assert(admit(1, SERVICE) && admit(2, SERVICE));
    while (b->sent[CM_REJ] < 2)
        ck_assert_int_ge(sd_event_run(loop, UINT64_MAX), 0);
    ck_assert_uint_eq(room.count, 0);
}

TEST(a_full_room_admits_no_more)
{
    for (uint32_t number = 1; number <= WAITING_ROOM_SEATS; number++)
        ck_assert(admit(number, SERVICE));
    ck_assert(!admit(WAITING_ROOM_SEATS + 1, SERVICE));
}
