/* Netlink's framing. A library for it would be loaded into every process of a run. */
#include "netlink/message.h"

#include <stdlib.h>
#include <string.h>

void message_add(struct netlink_output *out, const void *bytes, size_t size)
{
    size_t end = out->length + NLMSG_ALIGN(size);

    if (end > out->capacity && !out->failed) {
        char *grown = realloc(out->bytes, 2 * end);

        out->failed = !grown;
        out->bytes = grown ? grown : out->bytes;
        out->capacity = 2 * end;
    }
    if (out->failed)
        return;
    memset(mempcpy(out->bytes + out->length, bytes, size), 0, NLMSG_ALIGN(size) - size);
    out->length = end;
    ((struct nlmsghdr *)(out->bytes + out->latest))->nlmsg_len = end - out->latest;
}

void message_begin(struct netlink_output *out, const struct nlmsghdr *request, uint16_t type,
                   uint16_t flags)
{
    const struct nlmsghdr header = {0, type, flags, request->nlmsg_seq, out->port};

    out->latest = out->length;
    message_add(out, &header, sizeof(header));
}

void message_put(struct netlink_output *out, uint16_t type, const void *bytes, size_t size)
{
    message_add(out, &(struct nlattr){NLA_HDRLEN + size, type}, NLA_HDRLEN);
    message_add(out, bytes, size);
}

/* Hosts are little-endian, so any width is a prefix. */
void message_put_number(struct netlink_output *out, uint16_t type, size_t size, uint64_t value)
{
    message_put(out, type, &value, size);
}

void message_put_text(struct netlink_output *out, uint16_t type, const char *text)
{
    message_put(out, type, text, strlen(text) + 1);
}

size_t message_open_nest(struct netlink_output *out, uint16_t type)
{
    size_t nest = out->length;

    message_put(out, type, "", 0);
    return nest;
}

void message_close_nest(struct netlink_output *out, size_t nest)
{
    if (!out->failed)
        ((struct nlattr *)(out->bytes + nest))->nla_len = out->length - nest;
}

bool message_find(const struct nlmsghdr *request, uint16_t type, uint32_t *value)
{
    for (size_t at = NLMSG_HDRLEN; at + NLA_HDRLEN <= request->nlmsg_len;) {
        const struct nlattr *attribute = (const void *)((const char *)request + at);

        if (attribute->nla_len < NLA_HDRLEN || attribute->nla_len > request->nlmsg_len - at)
            return false;
        if (attribute->nla_type == type && attribute->nla_len == NLA_HDRLEN + sizeof(*value)) {
            memcpy(value, attribute + 1, sizeof(*value));
            return true;
        }
        at += NLA_ALIGN(attribute->nla_len);
    }
    return false;
}
