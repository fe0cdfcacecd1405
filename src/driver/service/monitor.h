/* Events for operators, sent to each client that has subscribed. */
#pragma once

#include <jansson.h>

struct client;

/*
 * Publishes an event: its kind ("link", "gid", "qp", "client", "device", "cm"), the device's name
 * or NULL, an object of further fields or NULL, and a sentence. Drops the reference to `fields`.
 */
void monitor_publish(const char *kind, const char *device, json_t *fields, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Sends the client every later event until it goes. Returns 0 or -ENOMEM. */
int monitor_subscribe(struct client *client);
