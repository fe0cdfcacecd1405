/* What the driver knows of each PF command that it sends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum command_addressee {
    TO_FUNCTION, /* device id zero, as Linux sends */
    TO_ETHERNET,
    TO_RDMA,
    TO_GIVEN, /* the caller has put the device in the header */
};

struct command_kind {
    uint32_t code;
    enum command_addressee addressee;
    const char *name;          /* a verb phrase */
    uint16_t request_version;  /* 0 stands for 1 */
    uint16_t response_version; /* the same */
    uint16_t least_response;   /* the size of the oldest version, if shorter than today's */
    bool query;                /* it changes nothing, so a lost reply does no harm */
};

/* Returns the row for a code, which must be in the table. */
const struct command_kind *command_kind(uint32_t code);

/* Returns the errno for a PF status other than success, and sets `*meaning`. */
int command_status_error(uint32_t status, const char **meaning);
