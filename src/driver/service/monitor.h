/* Events for operators, sent to each client that has subscribed. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct client;

/*
 * Publishes an event: its kind ("link", "gid", "qp", "client", "device", "cm"), the device's name
 * or NULL, an object of further fields or NULL, and a sentence. Drops the reference to `fields`.
 * An event with a "uid" field goes only to that user and to administrators.
 */
void monitor_publish(const char *kind, const char *device, json_t *fields, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

typedef bool monitor_filter(const struct client *client, const json_t *event);

/* Sends the client each later event that passes the filter, until it goes. Returns 0 or -errno. */
int monitor_subscribe(struct client *client, monitor_filter *may_see);
