/* Gives addresses low indexes that do not move. */
#include "net/gid_table.h"

#include <errno.h>

static int find_in_state(const struct gid_table *table, const struct in6_addr *address,
                         enum gid_slot_state state)
{
    for (int index = 0; index < NET_PORT_GIDS; index++) {
        const struct gid_slot *slot = &table->slots[index];

        if (slot->state == state && IN6_ARE_ADDR_EQUAL(&slot->gid.address, address))
            return index;
    }
    return -ENOENT;
}

int gid_table_find(const struct gid_table *table, const struct in6_addr *address)
{
    return find_in_state(table, address, GID_SLOT_LISTED);
}

static const struct net_gid *find_wanted(const struct net_gid *gid, const struct net_gid *wanted,
                                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (wanted[i].ifindex == gid->ifindex &&
            IN6_ARE_ADDR_EQUAL(&wanted[i].address, &gid->address))
            return &wanted[i];
    return NULL;
}

static void vacate_unwanted(struct gid_table *table, const struct net_gid *wanted, size_t count,
                            const struct net_port_events *events, void *owner)
{
    for (unsigned index = 0; index < NET_PORT_GIDS; index++) {
        struct gid_slot *slot = &table->slots[index];
        bool listed = slot->state == GID_SLOT_LISTED;

        if (!listed && slot->state != GID_SLOT_WITHDRAWN)
            continue;
        const struct net_gid *current = find_wanted(&slot->gid, wanted, count);

        if (current) {
            slot->gid = *current; /* the interface may have a new name */
            continue;
        }
        slot->state = GID_SLOT_VACATED;
        if (listed && events)
            events->gid_removed(owner, index, &slot->gid);
    }
}

static bool holds(const struct gid_table *table, const struct in6_addr *address)
{
    return gid_table_find(table, address) >= 0 ||
           find_in_state(table, address, GID_SLOT_WITHDRAWN) >= 0;
}

static int lowest_free(const struct gid_table *table)
{
    for (int index = 0; index < NET_PORT_GIDS; index++) {
        enum gid_slot_state state = table->slots[index].state;

        if (state == GID_SLOT_UNUSED || state == GID_SLOT_VACATED)
            return index;
    }
    return -ENOSPC;
}

static void list_at(struct gid_table *table, int index, const struct net_gid *gid,
                    const struct net_port_events *events, void *owner)
{
    table->slots[index] = (struct gid_slot){GID_SLOT_LISTED, *gid};
    if (events)
        events->gid_added(owner, index, gid);
}

size_t gid_table_update(struct gid_table *table, const struct net_gid *wanted, size_t count,
                        const struct net_port_events *events, void *owner)
{
    size_t left_out = 0;

    vacate_unwanted(table, wanted, count, events, owner);

    /* Those that come back go first, so that a newcomer does not take their place. */
    for (size_t i = 0; i < count; i++) {
        int index = find_in_state(table, &wanted[i].address, GID_SLOT_VACATED);

        if (index >= 0 && !holds(table, &wanted[i].address))
            list_at(table, index, &wanted[i], events, owner);
    }
    for (size_t i = 0; i < count; i++) {
        if (holds(table, &wanted[i].address))
            continue;
        int index = lowest_free(table);

        if (index < 0)
            left_out++;
        else
            list_at(table, index, &wanted[i], events, owner);
    }
    return left_out;
}
