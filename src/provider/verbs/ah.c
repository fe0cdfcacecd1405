/* An address handle is an address vector that the daemon resolved, copied into each datagram. */
#include "verbs/address.h"
#include "verbs/verbs.h"

#include <arpa/inet.h>
#include <netinet/ip.h>

json_t *ah_describe(const struct ibv_ah_attr *attr)
{
    const struct ibv_global_route *grh = &attr->grh;
    char gid[INET6_ADDRSTRLEN];

    inet_ntop(AF_INET6, grh->dgid.raw, gid, sizeof(gid));
    return json_pack("{s:i,s:i,s:i,s:s,s:i,s:I,s:i,s:i}", "is_global", attr->is_global != 0,
                     "port_num", attr->port_num, "sl", attr->sl, "dgid", gid, "sgid_index",
                     grh->sgid_index, "flow_label", (json_int_t)grh->flow_label, "hop_limit",
                     grh->hop_limit, "traffic_class", grh->traffic_class);
}

int address_check(struct context *context, const struct ibv_ah_attr *attr)
{
    char cause[sizeof(context->empty_gid)];

    if (attr->is_global)
        return 0;
    pthread_mutex_lock(&context->lock);
    memcpy(cause, context->empty_gid, sizeof(cause));
    pthread_mutex_unlock(&context->lock);
    return *cause
               ? context_refuse(context, EINVAL,
                                "ah_attr has no GID, as the program chose an empty one: %s", cause)
               : 0;
}

struct ibv_ah *ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    struct context *context = context_of(pd->context);

    if (address_check(context, attr))
        return fail_with(-EINVAL);
    json_t *params =
        json_pack("{s:I,s:o}", "pd", (json_int_t)pd->handle, "ah_attr", ah_describe(attr));
    SCOPED_REPLY(reply);
    struct ah *ah = context_create(context, sizeof(*ah), "ah.resolve", params, &reply);

    if (!ah)
        return NULL;
    ah->base = (struct ibv_ah){.context = pd->context, .pd = pd};
    pd_of(pd)->users++;
    if (field_bytes(reply.result, "vector", &ah->vector, sizeof(ah->vector)) == sizeof(ah->vector))
        return &ah->base;
    ah_destroy(&ah->base);
    return fail_with(-EPROTO);
}

int ah_destroy(struct ibv_ah *base)
{
    pd_of(base->pd)->users--;
    context_free(context_of(base->context), ah_of(base));
    return 0;
}

/* The 20 bytes before an IPv4 header are undefined, so only its checksum tells it from IPv6. */
static bool is_ipv4(const struct iphdr *header)
{
    return header->version == 4 && header->ihl == 5 &&
           ip_sum(0, (const uint8_t *)header, sizeof(*header)) == UINT16_MAX;
}

/* Fills in the route back to a header's sender, and gives the address that it was sent to. */
static int reverse_route(const void *bytes, struct ibv_global_route *route, union ibv_gid *local)
{
    struct ibv_grh ipv6;
    struct iphdr ipv4;

    memcpy(&ipv6, bytes, sizeof(ipv6));
    memcpy(&ipv4, (const char *)bytes + sizeof(ipv6) - sizeof(ipv4), sizeof(ipv4));
    uint32_t first = be32toh(ipv6.version_tclass_flow);

    if (is_ipv4(&ipv4)) {
        gid_from_ipv4(local->raw, &ipv4.daddr);
        gid_from_ipv4(route->dgid.raw, &ipv4.saddr);
        route->hop_limit = ipv4.ttl;
        route->traffic_class = ipv4.tos;
        return 0;
    }
    *local = ipv6.dgid;
    route->dgid = ipv6.sgid;
    route->flow_label = MANA_GET(MANA_BITS(0, 19), first);
    route->hop_limit = ipv6.hop_limit;
    route->traffic_class = (uint8_t)MANA_GET(MANA_BITS(20, 27), first);
    return MANA_GET(MANA_BITS(28, 31), first) == 6 ? 0 : -EPROTONOSUPPORT;
}

/* The index of one of the port's GIDs, or a negative errno. */
static int find_gid(struct ibv_context *base, uint8_t port, const union ibv_gid *gid)
{
    struct ibv_gid_entry table[UINT8_MAX + 1];
    ssize_t count =
        port == 1 ? query_gid_table(base, table, ARRAY_SIZE(table), 0, sizeof(*table)) : -EINVAL;

    for (ssize_t i = 0; i < count; i++)
        if (memcmp(&table[i].gid, gid, sizeof(*gid)) == 0)
            return (int)table[i].gid_index;
    return count < 0 ? (int)count : -ENOENT;
}

int ah_reply_path(struct ibv_context *base, uint8_t port, const struct ibv_wc *wc,
                  const struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
    union ibv_gid local;

    *attr = (struct ibv_ah_attr){.port_num = port, .is_global = !!(wc->wc_flags & IBV_WC_GRH)};
    if (!attr->is_global)
        return 0;
    int error = reverse_route(grh, &attr->grh, &local);
    int index = error ? error : find_gid(base, port, &local);

    if (index < 0)
        return as_minus_one(index);
    attr->grh.sgid_index = (uint8_t)index;
    return 0;
}

struct ibv_ah *ah_create_reply(struct ibv_pd *pd, const struct ibv_wc *wc,
                               const struct ibv_grh *grh, uint8_t port)
{
    struct ibv_ah_attr attr;

    return ah_reply_path(pd->context, port, wc, grh, &attr) ? NULL : ah_create(pd, &attr);
}
