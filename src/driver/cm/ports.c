/* Binds identifiers to ports, by the rules of Linux's rdma_cm. */
#include "cm/ports.h"

#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>

#define PRIVILEGED_BELOW 1024
#define EPHEMERAL_FIRST 32768
#define EPHEMERAL_COUNT 28232

struct port_users {
    uint64_t key;
    struct list ids;
    size_t served;
};

static struct map ports;

/* The IPv6 wildcard also takes IPv4, unless told not to. */
static bool covers(const struct id *id, const struct in6_addr *address)
{
    int family = net_address_family(&id->source.ip);

    if (!net_address_is_any(&id->source.ip))
        return IN6_ARE_ADDR_EQUAL(&id->source.ip, address);
    return family == net_address_family(address) || (family == AF_INET6 && !id->family_only);
}

/* Only one user's identifiers may share, or any user could keep another from listening. */
static bool may_share(const struct id *id, const struct id *other)
{
    return id->reuse_address && other->reuse_address && other->state != ID_LISTENING &&
           id->session->usage == other->session->usage;
}

static int check_free(const struct id *id, const struct port_users *users, bool sharing,
                      struct refusal *why)
{
    list_for_each (other, &users->ids, struct id, on_port) {
        if (other == id || (sharing && may_share(id, other)) ||
            !(covers(id, &other->source.ip) || covers(other, &id->source.ip)))
            continue;
        const struct client_identity *holder = client_identity(other->session->client);

        return refuse(why, -EADDRINUSE, "port %u of %s is held by process %d (%s)", id->source.port,
                      net_address_format(&other->source.ip).text, holder->pid, holder->command);
    }
    return 0;
}

int ports_check_alone(const struct id *id, struct refusal *why)
{
    return check_free(id, id->port, false, why);
}

static int choose_port(struct id *id, struct refusal *why)
{
    static uint64_t next;

    /* A restarted daemon does not begin where the last one did. */
    if (!next)
        next = clock_now_ns();
    for (unsigned tried = 0; tried < EPHEMERAL_COUNT; tried++) {
        uint16_t port = EPHEMERAL_FIRST + next++ % EPHEMERAL_COUNT;

        if (!map_get(&ports, cm_service_id(id->space, port))) {
            id->source.port = port;
            return 0;
        }
    }
    return refuse(why, -EADDRNOTAVAIL, "all %d ephemeral ports are in use", EPHEMERAL_COUNT);
}

static struct port_users *add_port(uint64_t key)
{
    struct port_users *users = malloc(sizeof(*users));

    if (!users || map_add(&ports, key, users)) {
        free(users);
        return NULL;
    }
    *users = (struct port_users){.key = key};
    list_init(&users->ids);
    return users;
}

int ports_take(struct id *id, struct refusal *why)
{
    int error = id->source.port ? 0 : choose_port(id, why);

    if (error)
        return error;
    if (id->source.port < PRIVILEGED_BELOW && !client_is_admin(id->session->client))
        return refuse(why, -EACCES, "port %u is below %d, and so only for root and rnicd's user",
                      id->source.port, PRIVILEGED_BELOW);
    uint64_t key = cm_service_id(id->space, id->source.port);
    struct port_users *users = map_get(&ports, key);

    error = users ? check_free(id, users, true, why) : 0;
    if (error)
        return error;
    id->port = users ? users : add_port(key);
    if (!id->port)
        return refuse(why, -ENOMEM, "out of memory");
    list_append(&id->port->ids, &id->on_port);
    return 0;
}

void ports_serve(struct id *request, const struct id *listener)
{
    request->served_port = listener->port;
    listener->port->served++;
}

bool ports_is_serving(enum cm_port_space space, uint16_t port)
{
    const struct port_users *users = map_get(&ports, cm_service_id(space, port));

    return users && users->served;
}

void ports_release(struct id *id)
{
    struct port_users *users = id->port ? id->port : id->served_port;

    if (!users)
        return;
    if (id->port)
        list_remove(&id->on_port);
    else
        users->served--;
    if (list_is_empty(&users->ids) && !users->served)
        free(map_remove(&ports, users->key));
    id->port = id->served_port = NULL;
}

struct id *ports_find_listener(enum cm_port_space space, const struct cm_address *address,
                               const struct cm_device *cm_device)
{
    struct port_users *users = map_get(&ports, cm_service_id(space, address->port));

    if (!users)
        return NULL;
    list_for_each (id, &users->ids, struct id, on_port)
        if (id->state == ID_LISTENING && covers(id, &address->ip) &&
            (!id->cm_device || id->cm_device == cm_device) &&
            device_is_visible(cm_device->device, client_identity(id->session->client)->netns))
            return id;
    return NULL;
}

void ports_clear(void)
{
    map_clear(&ports);
}
