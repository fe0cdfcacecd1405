/* Answers queries: the device's from what the daemon said at open, the port's by asking again. */
#include "verbs/verbs.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/clock.h"
#include "verbs/device.h"
#include "verbs/on_demand.h"
#include "verbs/raw.h"

enum {
    ONLY_PORT = 1,
    ONLY_PKEY = 0xffff,
};

/* Of `device_cap_flags_ex`, in the kernel's headers from 6.2 on. */
#define CAN_FLUSH_GLOBALLY (1ULL << 38)
#define CAN_FLUSH_PERSISTENTLY (1ULL << 39)
#define CAN_WRITE_ATOMICALLY (1ULL << 40)

#define LIMIT(member) FIELD(struct ibv_device_attr, member)
static const struct field device_fields[] = {
    LIMIT(max_mr_size),
    LIMIT(page_size_cap),
    LIMIT(vendor_id),
    LIMIT(vendor_part_id),
    LIMIT(hw_ver),
    LIMIT(max_qp),
    LIMIT(max_qp_wr),
    LIMIT(max_sge),
    LIMIT(max_sge_rd),
    LIMIT(max_cq),
    LIMIT(max_cqe),
    LIMIT(max_mr),
    LIMIT(max_pd),
    LIMIT(max_qp_rd_atom),
    LIMIT(max_mw),
    LIMIT(max_qp_init_rd_atom),
    LIMIT(max_ah),
    LIMIT(max_res_rd_atom),
    LIMIT(max_srq),
    LIMIT(max_srq_wr),
    LIMIT(max_srq_sge),
    LIMIT(local_ca_ack_delay),
    LIMIT(max_mcast_grp),
    LIMIT(max_mcast_qp_attach),
    LIMIT(max_total_mcast_qp_attach),
    LIMIT(phys_port_cnt),
};

#define PORT(member) FIELD(struct ibv_port_attr, member)
static const struct field port_fields[] = {
    PORT(state),      PORT(phys_state),  PORT(max_mtu),      PORT(active_mtu),
    PORT(max_msg_sz), PORT(gid_tbl_len), PORT(active_width), PORT(active_speed),
};

void query_read_limits(struct context *context, const json_t *attributes)
{
    struct ibv_device_attr *limits = &context->limits;

    fields_read(attributes, device_fields, ARRAY_SIZE(device_fields), limits);
    snprintf(limits->fw_ver, sizeof(limits->fw_ver), "%s", field_text(attributes, "fw_ver"));
    limits->node_guid = limits->sys_image_guid = htobe64(field_number(attributes, "node_guid"));
    limits->max_pkeys = 1;
    limits->phys_port_cnt = MAX(limits->phys_port_cnt, 1);
    limits->device_cap_flags =
        IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID;
    context->max_inline = (uint32_t)field_number(attributes, "max_inline_data");
    if (context->extended) {
        limits->atomic_cap = IBV_ATOMIC_HCA;
        limits->device_cap_flags |= IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
                                    IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_SRQ_RESIZE |
                                    IBV_DEVICE_XRC;
    }
}

/* Gives a caller, whose headers may be older or newer than ours, as much as it has room for. */
static void copy_sized(void *to, size_t room, const void *from, size_t size)
{
    memset(to, 0, room);
    memcpy(to, from, MIN(room, size));
}

int query_device(struct ibv_context *base, struct ibv_device_attr *attr)
{
    if (context_of(base)->dead)
        return as_errno(-EIO);
    *attr = context_of(base)->limits;
    return 0;
}

int query_device_ex(struct ibv_context *base, const struct ibv_query_device_ex_input *input,
                    struct ibv_device_attr_ex *attr, size_t size)
{
    struct ibv_device_attr_ex full = {.phys_port_cnt_ex = context_of(base)->limits.phys_port_cnt};

    if ((input && input->comp_mask) || size < sizeof(full.orig_attr))
        return as_errno(-EINVAL);
    int error = query_device(base, &full.orig_attr);

    full.device_cap_flags_ex = full.orig_attr.device_cap_flags;
    if (context_is_ethernet(context_of(base)))
        full.raw_packet_caps = IBV_RAW_PACKET_CAP_IP_CSUM;
    if (context_of(base)->extended) {
        full.completion_timestamp_mask = UINT64_MAX;
        full.hca_core_clock = NS_PER_MS; /* in kHz: a tick is a nanosecond */
        full.device_cap_flags_ex |=
            CAN_FLUSH_GLOBALLY | CAN_WRITE_ATOMICALLY |
            (host_is_used(&context_of(base)->host) ? CAN_FLUSH_PERSISTENTLY : 0);
        full.cq_mod_caps = (struct ibv_cq_moderation_caps){UINT16_MAX, UINT16_MAX};
    }
    on_demand_describe(context_of(base), &full);
    copy_sized(attr, size, &full, sizeof(full));
    return error;
}

int query_clock(struct ibv_context *base UNUSED, struct ibv_values_ex *values)
{
    if (values->comp_mask & ~(uint32_t)IBV_VALUES_MASK_RAW_CLOCK)
        return as_errno(-EINVAL);
    /* Programs take tv_nsec alone for the tick count, as mlx5 gives it. */
    values->raw_clock = (struct timespec){.tv_nsec = (long)clock_now_ns()};
    return 0;
}

static int call_port(struct context *context, uint32_t port, struct reply *reply)
{
    return context_call(context, "context.port", json_pack("{s:I}", "port", (json_int_t)port),
                        reply);
}

int query_port(struct ibv_context *base, uint8_t port, struct ibv_port_attr *attr, size_t size)
{
    struct ibv_port_attr full = {
        .port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
        .pkey_tbl_len = 1,
        .max_vl_num = 1,
        .link_layer = IBV_LINK_LAYER_ETHERNET,
        .flags = IBV_QPF_GRH_REQUIRED,
    };
    SCOPED_REPLY(reply);
    int error = call_port(context_of(base), port, &reply);

    if (error)
        return as_errno(error);
    if (context_is_ethernet(context_of(base)))
        full.port_cap_flags = full.flags = 0;
    fields_read(reply.result, port_fields, ARRAY_SIZE(port_fields), &full);
    copy_sized(attr, size, &full, sizeof(full));
    return 0;
}

int query_port_short(struct ibv_context *base, uint8_t port, struct _compat_ibv_port_attr *attr)
{
    return query_port(base, port, (struct ibv_port_attr *)attr,
                      offsetof(struct ibv_port_attr, port_cap_flags2));
}

static struct ibv_gid_entry read_gid(const json_t *given, uint32_t port, uint32_t index)
{
    struct ibv_gid_entry entry = {
        .gid_index = index,
        .port_num = port,
        .gid_type = IBV_GID_TYPE_ROCE_V2,
        .ndev_ifindex = (uint32_t)field_number(given, "ifindex"),
    };

    inet_pton(AF_INET6, field_text(given, "gid"), entry.gid.raw);
    return entry;
}

int query_gid_entry(struct ibv_context *base, uint32_t port, uint32_t index,
                    struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
    SCOPED_REPLY(reply);

    if (flags || size < sizeof(*entry))
        return as_errno(-EINVAL);
    int error = context_call(
        context_of(base), "context.gid",
        json_pack("{s:I,s:I}", "port", (json_int_t)port, "index", (json_int_t)index), &reply);

    if (error)
        return as_errno(error);
    struct ibv_gid_entry full = read_gid(reply.result, port, index);

    copy_sized(entry, size, &full, sizeof(full));
    return 0;
}

int query_gid(struct ibv_context *base, uint8_t port, int index, union ibv_gid *gid)
{
    struct ibv_gid_entry entry = {0};
    int error = query_gid_entry(base, port, (uint32_t)index, &entry, 0, sizeof(entry));

    if (error && error != ENODATA) /* an empty index reads as zeros */
        return -1;
    *gid = entry.gid;
    return 0;
}

ssize_t query_gid_table(struct ibv_context *base, struct ibv_gid_entry *entries, size_t room,
                        uint32_t flags, size_t size)
{
    SCOPED_REPLY(reply);
    int error =
        flags || size < sizeof(*entries) ? -EINVAL : call_port(context_of(base), ONLY_PORT, &reply);

    if (error)
        return error;
    const json_t *gids = json_object_get(reply.result, "gids");
    size_t count = json_array_size(gids);

    for (size_t i = 0; i < count && count <= room; i++) {
        const json_t *given = json_array_get(gids, i);
        struct ibv_gid_entry full =
            read_gid(given, ONLY_PORT, (uint32_t)field_number(given, "index"));

        copy_sized((char *)entries + i * size, size, &full, sizeof(full));
    }
    return count <= room ? (ssize_t)count : -EINVAL;
}

int query_pkey(struct ibv_context *base UNUSED, uint8_t port, int index, __be16 *pkey)
{
    if (port != ONLY_PORT || index != 0)
        return as_minus_one(-EINVAL);
    *pkey = ONLY_PKEY;
    return 0;
}

int query_pkey_index(struct ibv_context *base UNUSED, uint8_t port, __be16 pkey)
{
    return as_minus_one(port != ONLY_PORT ? -EINVAL : pkey != ONLY_PKEY ? -ENOENT : 0);
}
