/* Writes netlink messages, and reads a request's attributes. */
#pragma once

#include <linux/netlink.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Messages for one socket. Start it zeroed but for `port`, and free `bytes`. */
struct netlink_output {
    uint32_t port;
    char *bytes;
    size_t length, capacity;
    size_t latest; /* where the message that is being written starts */
    bool failed;   /* for lack of memory */
};

/* Starts a message that answers `request`. */
void message_begin(struct netlink_output *out, const struct nlmsghdr *request, uint16_t type,
                   uint16_t flags);

/* Each adds to the latest message. A number is given by its size in bytes. */
void message_add(struct netlink_output *out, const void *bytes, size_t size);
void message_put(struct netlink_output *out, uint16_t type, const void *bytes, size_t size);
void message_put_number(struct netlink_output *out, uint16_t type, size_t size, uint64_t value);
void message_put_text(struct netlink_output *out, uint16_t type, const char *text);

/* The attributes that are put between these two go inside another. */
size_t message_open_nest(struct netlink_output *out, uint16_t type);
void message_close_nest(struct netlink_output *out, size_t nest);

/* Returns whether the request has this attribute of 32 bits, and gives its value. */
bool message_find(const struct nlmsghdr *request, uint16_t type, uint32_t *value);
