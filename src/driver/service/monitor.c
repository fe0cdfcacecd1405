/* Hands each event to the subscribers who may see it. */
#include "service/monitor.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/list.h"
#include "service/client.h"
#include "service/json.h"

struct subscriber {
    struct list link;
    struct client *client;
    monitor_filter *may_see;
};

static struct list subscribers = {&subscribers, &subscribers};

static void unsubscribe(UNUSED struct client *client, void *state)
{
    struct subscriber *subscriber = state;

    list_remove(&subscriber->link);
    free(subscriber);
}

static const struct client_attachment subscription = {.gone = unsubscribe, .passive = true};

int monitor_subscribe(struct client *client, monitor_filter *may_see)
{
    if (client_attached(client, &subscription))
        return 0;
    struct subscriber *subscriber = malloc(sizeof(*subscriber));
    int error = subscriber ? client_attach(client, &subscription, subscriber) : -ENOMEM;

    if (error) {
        free(subscriber);
        return error;
    }
    *subscriber = (struct subscriber){.client = client, .may_see = may_see};
    list_append(&subscribers, &subscriber->link);
    return 0;
}

void monitor_publish(const char *kind, const char *device, json_t *fields, const char *format, ...)
{
    char sentence[1024];
    va_list arguments;

    if (list_is_empty(&subscribers)) {
        json_decref(fields);
        return;
    }
    va_start(arguments, format);
    vsnprintf(sentence, sizeof(sentence), format, arguments);
    va_end(arguments);
    json_t *event = json_pack("{sI ss so so}", "time", json_time_now(), "kind", kind, "device",
                              json_text(device), "message", json_text(sentence));

    json_object_update_missing(event, fields);
    list_for_each (subscriber, &subscribers, struct subscriber, link)
        if (subscriber->may_see(subscriber->client, event))
            client_notify(subscriber->client, "monitor.event", json_incref(event));
    json_decref(event);
    json_decref(fields);
}
