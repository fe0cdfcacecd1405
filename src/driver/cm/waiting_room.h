/*
 * Holds requests, for a moment, for a server that is between two listeners.
 *
 * A server may tell its client to connect again and only then listen again. The kernel's listen
 * wins that race by far; ours takes as many turns of the scheduler as the connect does.
 */
#pragma once

#include "cm/protocol/agent.h"

#include <systemd/sd-event.h>

#define WAITING_ROOM_MS 500
#define WAITING_ROOM_SEATS 256

struct waiting_room {
    struct cm_agent *agent;
    sd_event_source *timer;
    struct list requests;
    uint32_t count;
    bool replaying;
};

/* Returns 0 or a negative errno. */
int waiting_room_open(struct waiting_room *room, sd_event *loop, struct cm_agent *agent);

/* Drops what it holds. Harmless for one that is all zeros. */
void waiting_room_close(struct waiting_room *room);

/* Keeps a copy, to give to the agent again. Returns false if full, or if this is that second time.
 */
bool waiting_room_admit(struct waiting_room *room, const struct cm_path *path,
                        const struct cm_message *request);

/* Ends the wait of the requests for this service. */
void waiting_room_call(struct waiting_room *room, uint64_t service_id);
