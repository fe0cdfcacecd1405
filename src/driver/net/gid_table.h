/* Gives addresses low indexes that do not move. */
#pragma once

#include "net/port.h"

enum gid_slot_state {
    GID_SLOT_UNUSED,
    GID_SLOT_LISTED,
    GID_SLOT_WITHDRAWN, /* on the interface, but refused by the adapter */
    GID_SLOT_VACATED,   /* free, and still remembers its address */
};

/* All zeros is an empty table. */
struct gid_table {
    struct gid_slot {
        enum gid_slot_state state;
        struct net_gid gid;
    } slots[NET_PORT_GIDS];
};

/*
 * Makes the table hold `wanted`, the earlier ones first if not all fit, and reports each change
 * through `events` unless that is NULL. Returns how many did not fit.
 */
size_t gid_table_update(struct gid_table *table, const struct net_gid *wanted, size_t count,
                        const struct net_port_events *events, void *owner);

/* Returns the index at which `address` is listed, or -ENOENT. */
int gid_table_find(const struct gid_table *table, const struct in6_addr *address);
