/* Attaches queue pairs to multicast groups. Each attachment counts as one of its user's objects. */
#include "extension/commands.h"
#include "gdma/command.h"
#include "rdma/checks.h"
#include "rdma/private.h"
#include "rdma/usage.h"

#include <stdlib.h>
#include <string.h>

/* The queue pair's count of groups if it is not in this one. */
static uint32_t place_of(const struct qp *qp, const struct in6_addr *group)
{
    uint32_t place = 0;

    while (place < qp->group_count && !IN6_ARE_ADDR_EQUAL(&qp->groups[place], group))
        place++;
    return place;
}

static int check_group(const struct qp *qp, const struct in6_addr *group, struct refusal *why)
{
    int error = check_extended(qp->object.context->device, "multicast", why);

    if (!error && qp->type != IBV_QPT_UD)
        return refuse(why, -EINVAL, "queue pair %u is %s, and only UD has multicast", qp->number,
                      qp_type_name(qp->type));
    if (!error && !net_address_is_multicast(group))
        return refuse(why, -EINVAL, "gid is %s, which is not a multicast address",
                      net_address_format(group).text);
    return error;
}

static int send_command(const struct qp *qp, uint32_t code, const struct in6_addr *group,
                        struct refusal *why)
{
    struct ext_group_request request = {.qp = qp->adapter_handle};

    memcpy(request.gid, group, sizeof(request.gid));
    return GDMA_SEND(object_gdma(&qp->object), code, &request, why);
}

int group_attach(struct qp *qp, const struct in6_addr *group, struct refusal *why)
{
    struct usage *usage = qp->object.context->usage;
    int error = check_group(qp, group, why);

    if (error || place_of(qp, group) < qp->group_count)
        return error;
    struct in6_addr *groups = reallocarray(qp->groups, qp->group_count + 1, sizeof(*groups));

    if (!groups)
        return refuse_no_memory(why);
    qp->groups = groups;
    if (usage_charge(usage, USAGE_OBJECTS, 1, why))
        return -ENOMEM;
    error = send_command(qp, EXT_ATTACH_GROUP, group, why);
    if (error == -ENOMEM)
        refusal_set(why,
                    "no room to attach to %s: max_mcast_grp is %d and max_mcast_qp_attach %d, and "
                    "each group takes a socket",
                    net_address_format(group).text, EXT_GROUPS_MAX, EXT_GROUP_QPS_MAX);
    if (error)
        usage_credit(usage, USAGE_OBJECTS, 1);
    else
        qp->groups[qp->group_count++] = *group;
    return error;
}

int group_detach(struct qp *qp, const struct in6_addr *group, struct refusal *why)
{
    uint32_t place = place_of(qp, group);
    int error = check_group(qp, group, why);

    if (!error && place == qp->group_count)
        return refuse(why, -EINVAL, "queue pair %u is not attached to %s", qp->number,
                      net_address_format(group).text);
    if (error || (error = send_command(qp, EXT_DETACH_GROUP, group, why)))
        return error;
    qp->groups[place] = qp->groups[--qp->group_count];
    usage_credit(qp->object.context->usage, USAGE_OBJECTS, 1);
    return 0;
}

void groups_release(struct qp *qp)
{
    usage_credit(qp->object.context->usage, USAGE_OBJECTS, qp->group_count);
    free(qp->groups);
}
