/* The PF's firmware, as one VF sees it: it takes requests and answers them. */
#pragma once

#include "command/command.h"
#include "firmware/channel.h"
#include "queue/resources.h"

struct ethernet;
struct rdma;

/* What to do with one request. */
struct reply_plan {
    uint32_t status; /* not 0: the command is not run, and this is the answer */
    unsigned copies; /* of the response */
    uint64_t delay_ns;
    bool truncate; /* to less than a header */
    bool mislabel; /* with a slot that the request did not have */
};

/* All zeros is no fault. */
struct reply_faults {
    struct reply_plan plan;
    uint32_t code;      /* 0: any command */
    uint32_t after;     /* matching requests still to serve properly first */
    uint32_t remaining; /* and then, those to upset */
    bool vanished;      /* BAR0 reads all ones and nothing is answered, until a function reset */
};

#define FIRMWARE_LARGEST_PAGE (1ULL << 31)

/* The fields before `channel` are its creator's to set, and the rest start as zeros. */
struct firmware {
    struct resources *shared;
    struct ethernet *ethernet;
    struct rdma *rdma;
    struct trace *trace; /* may be NULL */
    uint64_t max_page_size;
    bool allow_extensions;
    struct channel channel;
    struct reply_faults faults; /* these last through a reset */
    bool extensions;            /* allowed, and the driver has asked for them */
    bool registered[MANA_DEVICE_RDMA + 1];
    uint32_t device_pages[MANA_DEVICE_RDMA + 1]; /* the doorbell page of each */
};

/* The owner of each of these commands is the firmware. */
extern const struct command device_commands[];
extern const struct command queue_commands[];
extern const struct command region_commands[];

/* Closes the channel and destroys every object, writing nothing to memory. */
void firmware_reset(struct firmware *firmware);

/*
 * Checks and runs a request of `size` bytes, at least a header's worth, which is padded with zeros.
 * Writes the whole response. A `forced_status` other than 0 is the answer, and nothing is run.
 */
void firmware_execute(struct firmware *firmware, const union message_buffer *request, uint32_t size,
                      uint32_t forced_status, union message_buffer *response);

/* Whether the driver has registered the device with this id. */
bool firmware_device_is_registered(const struct firmware *firmware, struct mana_device_id device);

/* Whether a doorbell page is the hardware channel's or a device's. */
static inline bool firmware_owns_page(const struct firmware *firmware, uint32_t page)
{
    return page == DOORBELL_DRIVER_PAGE || page == firmware->device_pages[MANA_DEVICE_ETHERNET] ||
           page == firmware->device_pages[MANA_DEVICE_RDMA];
}

/* MANA offers its page sizes above 2 MiB all together or not at all. */
static inline bool firmware_has_huge_pages(const struct firmware *firmware)
{
    return firmware->max_page_size >= FIRMWARE_LARGEST_PAGE;
}

/* Counts a request, and says how to answer it. */
struct reply_plan reply_faults_plan(struct reply_faults *faults, uint32_t code);

/*
 * Serves the control request "fault-pf", as docs/adapter.md describes. Returns the result, or
 * {"error": {"errno": N, "message": "..."}}. NULL means no memory.
 */
json_t *firmware_control(struct firmware *firmware, json_t *request);
