/* Finding or starting the daemon of a run, with the devices that it asks for. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The arguments that choose devices. daemon_hold() and job_start() read them from `params`. */
// clang-format off
#define DEVICE_ARGUMENTS                                                                           \
    {"--netdev", "netdev", VALUE_NETDEVS, "IF",                                                    \
     .help = "put the device on this interface, so that it reaches other hosts; each further one " \
             "adds a device"},                                                                     \
    {"--no-extensions", "no_extensions", VALUE_FLAG, .help = "offer only what MANA hardware has"}, \
    {"--max-page-size", "max_page_size", VALUE_SIZE, "SIZE",                                       \
     .help = "register memory in pages no larger than this"}
// clang-format on

/* Each connects, and holds the daemon while the connection lasts. Each returns an exit status. */

/* The chosen daemon or the system's, unless `params` has "private" or asks something of devices. */
int daemon_hold(const json_t *params);

/* The private one. With `for_job`, it removes its folder when it ends. */
int daemon_hold_private(const json_t *params, bool for_job);
