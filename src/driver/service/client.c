/* A client's lifetime, its rights, and the state that the daemon's parts attach to it. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "service/connection.h"

struct attached {
    struct list link;
    const struct client_attachment *kind;
    void *state;
};

struct client *client_new(int socket)
{
    static uint64_t last_id;
    struct client *client = calloc(1, sizeof(*client));

    if (!client)
        return NULL;
    client->references = 1;
    client->identity.id = ++last_id;
    client->identity.pidfd = -1;
    client->socket = socket;
    list_init(&client->link);
    list_init(&client->attachments);
    list_init(&client->output);
    return client;
}

struct client *client_ref(struct client *client)
{
    client->references++;
    return client;
}

void client_unref(struct client *client)
{
    if (--client->references)
        return;
    if (client->identity.pidfd >= 0)
        close(client->identity.pidfd);
    free(client->groups);
    free(client);
}

const struct client_identity *client_identity(const struct client *client)
{
    return &client->identity;
}

bool client_is_admin(const struct client *client)
{
    return client->identity.uid == 0 || client->identity.uid == geteuid();
}

void client_join(struct client *client, uint64_t run)
{
    client->identity.run = run;
    client->account->has_joined = true;
}

bool client_in_group(const struct client *client, gid_t group)
{
    for (size_t i = 0; i < client->group_count; i++)
        if (client->groups[i] == group)
            return true;
    return client->identity.gid == group;
}

bool client_is_gone(const struct client *client)
{
    return client->gone;
}

static struct attached *find_attached(const struct client *client,
                                      const struct client_attachment *kind)
{
    list_for_each (attached, &client->attachments, struct attached, link)
        if (attached->kind == kind)
            return attached;
    return NULL;
}

int client_attach(struct client *client, const struct client_attachment *kind, void *state)
{
    if (client->gone)
        return -ENOTCONN;
    if (find_attached(client, kind))
        return -EEXIST;
    struct attached *attached = malloc(sizeof(*attached));

    if (!attached)
        return -ENOMEM;
    *attached = (struct attached){.kind = kind, .state = state};
    list_append(client->attachments.next, &attached->link); /* the latest comes first */
    if (!kind->passive && client->holds++ == 0)
        service_count_holder(client, true);
    return 0;
}

void *client_attached(const struct client *client, const struct client_attachment *kind)
{
    const struct attached *attached = find_attached(client, kind);

    return attached ? attached->state : NULL;
}

void client_detach(struct client *client, const struct client_attachment *kind)
{
    struct attached *attached = find_attached(client, kind);

    if (!attached)
        return;
    list_remove(&attached->link);
    free(attached);
    if (!kind->passive && --client->holds == 0)
        service_count_holder(client, false);
}

void client_release_attachments(struct client *client)
{
    /* A `gone` may detach others, so each turn takes what is first then. */
    while (!list_is_empty(&client->attachments)) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see list_remove() change the head
        struct attached latest = *container_of(client->attachments.next, struct attached, link);

        client_detach(client, latest.kind);
        if (latest.kind->gone)
            latest.kind->gone(client, latest.state);
    }
}
