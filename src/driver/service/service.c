/* Accepts connections, keeps each user within their limit, and lets clients go. */
#include "service/service.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/map.h"
#include "service/connection.h"

enum {
    STRANGER_CONNECTIONS = 256 /* for each user, before any of them has shown a key */
};

static struct {
    struct service_options options;
    struct service_limits limits;
    sd_event_source *listener, *guest_listener;
    const char *guest_socket;
    int spare_fd; /* makes room to tell a client that there is none */
    struct list clients;
    struct map accounts; /* uid -> struct account */
    size_t client_count, holder_count;
} service = {.spare_fd = -1};

static void announce_change(void)
{
    if (service.options.clients_changed)
        service.options.clients_changed();
}

void service_count_holder(struct client *client, bool holding)
{
    service.holder_count += holding ? 1 : -1;
    if (holding && service.options.holder_added)
        service.options.holder_added(client);
    announce_change();
}

static struct account *account_join(uid_t uid)
{
    struct account *account = map_get(&service.accounts, uid);

    if (!account) {
        account = calloc(1, sizeof(*account));
        if (!account || map_add(&service.accounts, uid, account)) {
            free(account);
            return NULL;
        }
    }
    account->connections++;
    return account;
}

void service_drop(struct client *client)
{
    client->gone = true;
    list_remove(&client->link);
    service.client_count--;
    client_connection_stop(client);
    if (client->account && --client->account->connections == 0)
        free(map_remove(&service.accounts, client->identity.uid));
    client_release_attachments(client);
    client_unref(client);
    announce_change();
}

bool service_is_stranger(const struct client *client)
{
    return service.options.is_private && !client_is_admin(client) && !client->identity.run;
}

/* Tells a client that may not stay why not. */
static int admit(struct client *client)
{
    char sentence[128];
    int error;

    if (service_is_stranger(client) && !client->account->has_joined &&
        client->account->connections > (service.guest_socket ? STRANGER_CONNECTIONS : 0)) {
        error = -EPERM;
        snprintf(sentence, sizeof(sentence), SERVICE_NOT_FOR_STRANGERS);
    } else if (client->account->connections > service.limits.connections) {
        error = -EMFILE;
        snprintf(sentence, sizeof(sentence), "user %u is at max_connections, %" PRIu64,
                 client->identity.uid, service.limits.connections);
    } else {
        return 0;
    }
    client_connection_refuse(client->socket, error, sentence);
    return error;
}

static void refuse_connection(int socket, int error)
{
    char sentence[128];

    snprintf(sentence, sizeof(sentence), "the daemon cannot take a connection: %s",
             strerror(-error));
    client_connection_refuse(socket, error, sentence);
}

int service_add_connection(int socket)
{
    struct client *client = client_new(socket);

    if (!client) {
        refuse_connection(socket, -ENOMEM);
        close(socket);
        return -ENOMEM;
    }
    list_append(&service.clients, &client->link);
    service.client_count++;
    int error = peer_identify(client);

    if (!error) {
        client->account = account_join(client->identity.uid);
        error = client->account ? client_connection_start(client) : -ENOMEM;
    }
    if (error)
        refuse_connection(socket, error);
    else
        error = admit(client);
    if (error)
        service_drop(client);
    else
        announce_change();
    return error;
}

/* Returns whether it took a connection off the listener. */
static bool refuse_with_spare(int listener, int error)
{
    if (service.spare_fd < 0)
        return false;
    close(service.spare_fd);
    service.spare_fd = -1;
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    if (socket < 0)
        return false;
    refuse_connection(socket, error);
    close(socket);
    return true;
}

static void keep_spare(void)
{
    if (service.spare_fd < 0)
        service.spare_fd = eventfd(0, EFD_CLOEXEC);
}

static int on_connection(sd_event_source *source, int fd, UNUSED uint32_t events, UNUSED void *arg)
{
    int socket = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    int error = socket < 0 ? -errno : service_add_connection(socket);
    bool taken =
        socket >= 0 || ((error == -EMFILE || error == -ENFILE) && refuse_with_spare(fd, error));

    keep_spare();
    /* If even that fails the listener stays readable, so it is only tried now and then. */
    bool starved = !taken && error != -EAGAIN && error != -ECONNABORTED;
    static bool was_starved;

    if (starved != was_starved) {
        was_starved = starved;
        sd_event_source_set_ratelimit(source, starved ? 100000 : 0, starved);
        if (starved)
            log_warning("cannot accept connections for now: %s", strerror(-error));
    }
    if (error && !starved)
        log_debug("turned a connection away: %s", strerror(-error));
    return 0;
}

static int watch_listener(int listener, sd_event_source **source)
{
    sd_event *loop = NULL;
    int error = fcntl(listener, F_SETFL, O_NONBLOCK) ? -errno : sd_event_default(&loop);

    if (error >= 0)
        error = sd_event_add_io(loop, source, listener, EPOLLIN, on_connection, NULL);
    sd_event_unref(loop);
    if (error < 0) {
        close(listener);
        return error;
    }
    sd_event_source_set_io_fd_own(*source, true);
    sd_event_source_set_enabled(*source, SD_EVENT_OFF);
    keep_spare();
    return 0;
}

int service_open(int listener, const struct service_options *options)
{
    service.options = *options;
    service.limits = SERVICE_DEFAULT_LIMITS;
    list_init(&service.clients);
    return watch_listener(listener, &service.listener);
}

int service_open_to_guests(int listener, const char *path)
{
    int error = watch_listener(listener, &service.guest_listener);

    service.guest_socket = error ? NULL : path;
    return error;
}

const char *service_guest_socket(void)
{
    return service.guest_socket;
}

void service_accept(bool accepting)
{
    sd_event_source_set_enabled(service.listener, accepting ? SD_EVENT_ON : SD_EVENT_OFF);
    if (service.guest_listener)
        sd_event_source_set_enabled(service.guest_listener, accepting ? SD_EVENT_ON : SD_EVENT_OFF);
}

void service_drop_clients(void)
{
    list_for_each_safe (client, &service.clients, struct client, link)
        service_drop(client);
}

void service_close(void)
{
    service_drop_clients();
    service.listener = sd_event_source_disable_unref(service.listener);
    service.guest_listener = sd_event_source_disable_unref(service.guest_listener);
    map_clear(&service.accounts);
    if (service.spare_fd >= 0)
        close(service.spare_fd);
    service.spare_fd = -1;
}

void service_set_limits(const struct service_limits *limits)
{
    service.limits = *limits;
}

const struct service_limits *service_limits(void)
{
    return &service.limits;
}

size_t service_clients(void)
{
    return service.client_count;
}

size_t service_holders(void)
{
    return service.holder_count;
}

bool service_is_private(void)
{
    return service.options.is_private;
}

const char *service_runtime_dir(void)
{
    return service.options.runtime_dir;
}

bool service_belongs_to(uid_t user)
{
    return service.options.is_private && user == geteuid();
}
