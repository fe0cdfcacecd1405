/* Keeps multicast groups, and gives each member a copy of a group's datagrams. */
#include <errno.h>
#include <stdlib.h>

#include "extension/commands.h"
#include "fabric/fabric.h"

struct group {
    struct list link;
    uint8_t gid[16];
    struct membership *membership; /* the kernel's, or NULL without sockets */
    uint32_t count;
    struct fabric_qp *members[EXT_GROUP_QPS_MAX];
};

static struct group *find(struct fabric *fabric, const uint8_t gid[16])
{
    list_for_each (group, &fabric->groups, struct group, link) {
        if (memcmp(group->gid, gid, sizeof(group->gid)) == 0)
            return group;
    }
    return NULL;
}

/* The group's count if the queue pair is not a member. */
static uint32_t place_of(const struct group *group, const struct fabric_qp *qp)
{
    uint32_t place = 0;

    while (place < group->count && group->members[place] != qp)
        place++;
    return place;
}

static int create(struct fabric *fabric, const uint8_t gid[16], struct group **created)
{
    if (fabric->group_count == EXT_GROUPS_MAX)
        return -ENOSPC;
    struct group *group = calloc(1, sizeof(*group));
    int error = group ? wire_join(fabric->wire, gid, &group->membership) : -ENOMEM;

    if (error) {
        free(group);
        return error;
    }
    memcpy(group->gid, gid, sizeof(group->gid));
    list_append(&fabric->groups, &group->link);
    fabric->group_count++;
    *created = group;
    return 0;
}

int fabric_attach_group(struct fabric_qp *qp, const uint8_t gid[16])
{
    struct group *group = find(qp->member->fabric, gid);
    int error = group ? 0 : create(qp->member->fabric, gid, &group);

    if (error || place_of(group, qp) < group->count)
        return error;
    if (group->count == ARRAY_SIZE(group->members))
        return -ENOSPC;
    group->members[group->count++] = qp;
    qp->group_count++;
    return 0;
}

static bool leave(struct group *group, struct fabric_qp *qp)
{
    uint32_t place = place_of(group, qp);

    if (place == group->count)
        return false;
    group->members[place] = group->members[--group->count];
    qp->group_count--;
    if (!group->count) {
        wire_leave(group->membership);
        list_remove(&group->link);
        qp->member->fabric->group_count--;
        free(group);
    }
    return true;
}

int fabric_detach_group(struct fabric_qp *qp, const uint8_t gid[16])
{
    struct group *group = find(qp->member->fabric, gid);

    return group && leave(group, qp) ? 0 : -ENOENT;
}

void groups_forget(struct fabric_qp *qp)
{
    list_for_each_safe (group, &qp->member->fabric->groups, struct group, link) {
        if (!qp->group_count)
            return;
        leave(group, qp);
    }
}

void groups_deliver(struct fabric *fabric, const struct route *route, struct roce_packet packet)
{
    const struct group *group = find(fabric, route->destination_gid);
    uint64_t *counters = fabric->counters.extended;

    if (!group)
        return;
    if (packet.service != ROCE_UD || packet.qpn != ROCE_MULTICAST_QPN) {
        counters[EXT_PORT_UNDELIVERABLE]++;
        return;
    }
    counters[EXT_PORT_MULTICAST_RECEIVED]++;
    for (uint32_t i = 0; i < group->count; i++) {
        const struct fabric_qp *qp = group->members[i];
        struct uplink *uplink = uplink_get(qp->member, qp->entry.engine);

        packet.qpn = qp->qpn;
        if (uplink)
            uplink_put(uplink, route, &packet);
        else
            counters[EXT_PORT_RECEIVE_OVERFLOWS]++;
    }
}
