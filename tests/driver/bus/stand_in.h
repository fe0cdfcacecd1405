/* A bus whose vfio-user server is played, message by message, in the same thread. */
#pragma once

#include "bus/memory.h"
#include "vfio_user/protocol.h"

enum {
    STAND_IN_BAR_SIZE = 1 << 20,
    STAND_IN_VECTORS = 8,
    STAND_IN_REGISTER_BYTE = 0x5a, /* all of BAR0 reads as this */
};

struct message {
    struct vfio_user_header header;
    _Alignas(8) uint8_t payload[496];
};

/* What a callback reported, and how often. */
struct outcome {
    unsigned count;
    int error;
    uint64_t value;
    char reason[640];
};

/* Callbacks whose argument is a struct outcome. */
bus_done_fn note_done;
bus_read_fn note_read;
bus_control_fn note_control;

struct stand_in {
    sd_event *loop;
    struct bus *bus;
    int socket; /* the server's end, or -1 */
    struct outcome opened, lost;
};

/* Starts to open a bus. Nothing has been answered yet. */
void stand_in_start(struct stand_in *stand_in, unsigned timeout_ms);

/* Closes the bus, and frees everything. */
void stand_in_stop(struct stand_in *stand_in);

/* Runs the bus until it has nothing to do. */
void stand_in_settle(struct stand_in *stand_in);

/* Takes the next request that wants a reply, and turns it into a sound one. */
bool stand_in_prepare_reply(struct stand_in *stand_in, struct message *reply);

void stand_in_send(struct stand_in *stand_in, const void *bytes, size_t size);

/* Answers every request soundly, until none is left. */
void stand_in_serve(struct stand_in *stand_in);

void stand_in_hang_up(struct stand_in *stand_in);
