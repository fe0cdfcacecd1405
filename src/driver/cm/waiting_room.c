/* Holds requests until their service listens again, or their time is up. */
#include "cm/waiting_room.h"

#include "base/clock.h"

#include <stdlib.h>

#define TIMER_ACCURACY_US 10000

struct waiting_request {
    struct list link;
    uint64_t service_id, deadline_us;
    struct in6_addr source, destination;
    uint8_t mad[CM_MAD_SIZE];
};

static void replay(struct waiting_room *room, struct waiting_request *request)
{
    list_remove(&request->link);
    room->count--;
    room->replaying = true;
    cm_agent_receive(room->agent, &request->source, &request->destination, request->mad,
                     CM_MAD_SIZE);
    room->replaying = false;
    free(request);
}

static void wake_for(struct waiting_room *room, const struct waiting_request *oldest)
{
    sd_event_source_set_time(room->timer, oldest->deadline_us);
    sd_event_source_set_enabled(room->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *timer UNUSED, uint64_t due_us, void *argument)
{
    struct waiting_room *room = argument;

    list_for_each_safe (request, &room->requests, struct waiting_request, link) {
        if (request->deadline_us > due_us) {
            wake_for(room, request);
            break;
        }
        replay(room, request);
    }
    return 0;
}

int waiting_room_open(struct waiting_room *room, sd_event *loop, struct cm_agent *agent)
{
    *room = (struct waiting_room){.agent = agent};
    list_init(&room->requests);
    int error = sd_event_add_time(loop, &room->timer, CLOCK_MONOTONIC, UINT64_MAX,
                                  TIMER_ACCURACY_US, on_timer, room);

    return MIN(error, 0);
}

void waiting_room_close(struct waiting_room *room)
{
    if (!room->timer)
        return;
    list_for_each_safe (request, &room->requests, struct waiting_request, link)
        free(request);
    sd_event_source_disable_unref(room->timer);
}

bool waiting_room_admit(struct waiting_room *room, const struct cm_path *path,
                        const struct cm_message *message)
{
    struct waiting_request *request =
        room->replaying || room->count == WAITING_ROOM_SEATS ? NULL : malloc(sizeof(*request));

    if (!request)
        return false;
    *request = (struct waiting_request){
        .service_id = message->service_id,
        .deadline_us = (clock_now_ns() + WAITING_ROOM_MS * NS_PER_MS) / NS_PER_US,
        .source = path->remote,
        .destination = path->local,
    };
    cm_message_encode(message, request->mad);
    list_append(&room->requests, &request->link);
    if (!room->count++)
        wake_for(room, request);
    return true;
}

void waiting_room_call(struct waiting_room *room, uint64_t service_id)
{
    list_for_each_safe (request, &room->requests, struct waiting_request, link)
        if (request->service_id == service_id)
            replay(room, request);
}
