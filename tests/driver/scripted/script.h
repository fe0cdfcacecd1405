/*
 * A MANA function in the test's own process, in place of the bus, that does as a script says.
 *
 * It keeps a ledger of what the driver has made, and aborts if memory is released while a DMA
 * region still lists it. Its pages are never adjacent on the bus.
 */
#pragma once

#include "base/macros.h"
#include "bus/memory.h"
#include "mana/message.h"

#include <stdio.h>
#include <stdlib.h>

#define SCRIPT_LOG_MAX 4096
#define SCRIPT_CHANNEL_EQ 1u

/* Like assert, but also in the fuzzers and whatever NDEBUG says. */
#define require(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

union message {
    struct mana_request request;
    struct mana_response response;
    uint8_t bytes[MANA_MESSAGE_MAX_SIZE];
    uint64_t alignment;
};

struct reply {
    union message message;
    uint32_t length;
    bool withheld; /* it is not sent, unless the test keeps a copy for script_send() */
};

struct script {
    /* What the function is like. */
    uint32_t depth, max_request, vectors, eqs;
    bool extended, client_maps, no_rdma;
    bool reads_all_ones, keeps_window, loses_interrupts;
    bool lies;          /* its replies may be untrue, so the driver cannot keep memory safe */
    bool absent;        /* it cannot be opened */
    uint64_t page_size; /* of registered memory */

    /* Returns a status to refuse the command with, or 0 to carry it out. May be NULL. */
    uint32_t (*before)(const union message *request);
    /* May change or withhold the reply. May be NULL. */
    void (*after)(const union message *request, struct reply *reply);

    /* What has happened. */
    unsigned int opens, resets;
    unsigned int commands;
    uint32_t codes[SCRIPT_LOG_MAX];
    unsigned int objects;  /* that the PF holds, regions included */
    unsigned int mappings; /* that the bus holds, contexts included */
    uint32_t fatal_eq, latest_eq;
};

extern struct script script;

/* Returns how many commands with this code there have been. */
unsigned int script_count(uint32_t code);

/* Puts a reply in the next receive buffer. */
void script_send(const struct reply *reply);

/* Posts an entry on the hardware channel's CQ, or on an EQ. */
void script_completion(uint32_t info, uint32_t position, uint32_t length);
void script_event(uint32_t eq, uint8_t type, uint32_t data, uint32_t more_data);

/* The adapter dies. */
void script_lose(void);

/* The kernel asks for the function back. */
void script_request_release(void);
