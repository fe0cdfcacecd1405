/* Keeps the process's event channels, by descriptor, and their connection to rnicd. */
#include "cm/channel.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/scoped_lock.h"
#include "contract/version.h"
#include "control/fields.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int cancel_state; /* of the thread that holds the lock */
static struct cm_session *newest;

/* A change needs both locks, and a look either. This one is never held over a call to rnicd. */
static pthread_mutex_t channels_lock = PTHREAD_MUTEX_INITIALIZER;
static struct map channels;

void cm_lock(void)
{
    int state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_mutex_lock(&lock);
    cancel_state = state;
}

void cm_unlock(void)
{
    int state = cancel_state;

    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(state, NULL);
}

static void start_fork(void)
{
    cm_lock();
    pthread_mutex_lock(&channels_lock);
}

static void end_fork(void)
{
    pthread_mutex_unlock(&channels_lock);
    cm_unlock();
}

/* To a child its parent's identifiers are as if the daemon had gone. It may make its own. */
static void start_child(void)
{
    if (newest)
        connection_close(&newest->connection);
    end_fork();
}

static void watch_forks(void)
{
    pthread_atfork(start_fork, end_fork, start_child);
}

static int join_session(struct cm_channel *channel)
{
    if (!newest || newest->connection.broken) {
        struct cm_session *session = calloc(1, sizeof(*session));
        int error = session ? connection_open(&session->connection) : -ENOMEM;

        if (error) {
            free(session);
            return is_shortage(error) ? error : -ENODEV;
        }
        newest = session;
    }
    newest->channel_count++;
    channel->session = newest;
    return 0;
}

static void leave_session(struct cm_session *session)
{
    if (--session->channel_count)
        return;
    connection_close(&session->connection);
    map_clear(&session->ids);
    map_clear(&session->memberships);
    if (newest == session)
        newest = NULL;
    free(session);
}

struct cm_membership *cm_membership_add(struct cm_session *session, struct cm_id *id, uint64_t uid)
{
    struct cm_membership *membership = malloc(sizeof(*membership));

    while (!++session->last_membership || map_get(&session->memberships, session->last_membership))
        continue;
    if (!membership || map_add(&session->memberships, session->last_membership, membership)) {
        free(membership);
        return NULL;
    }
    *membership = (struct cm_membership){.id = id, .handle = session->last_membership, .uid = uid};
    list_append(&id->memberships, &membership->on_id);
    return membership;
}

void cm_membership_free(struct cm_session *session, struct cm_membership *membership)
{
    map_remove(&session->memberships, membership->handle);
    list_remove(&membership->on_id);
    free(membership);
}

static void free_id(struct cm_session *session, struct cm_id *id)
{
    list_for_each_safe (membership, &id->memberships, struct cm_membership, on_id)
        cm_membership_free(session, membership);
    map_remove(&session->ids, id->handle);
    list_remove(&id->on_channel);
    free(id);
}

static int list_channel(struct cm_channel *channel, int fd)
{
    SCOPED_LOCK(&channels_lock);
    return map_add(&channels, fd, channel);
}

static void unlist_channel(int fd)
{
    SCOPED_LOCK(&channels_lock);
    map_remove(&channels, fd);
    if (!channels.count)
        map_clear(&channels);
}

/* It stays listed to the last, so that a command which begins meanwhile is still one of ours. */
static void destroy_channel(struct cm_channel *channel, int fd)
{
    if (!channel)
        return;
    connection_call(&channel->session->connection, "cm.close",
                    json_pack("{si}", "channel", channel->handle), NULL);
    list_for_each_safe (id, &channel->ids, struct cm_id, on_channel)
        free_id(channel->session, id);
    leave_session(channel->session);
    unlist_channel(fd);
    held_close(&channel->ready);
    free(channel);
}

static int open_channel(void)
{
    static uint64_t last_serial;
    struct cm_channel *channel = calloc(1, sizeof(*channel));
    int error = channel ? join_session(channel) : -ENOMEM;
    SCOPED_REPLY(reply);

    if (!error && (error = connection_call(&channel->session->connection, "cm.open",
                                           json_pack("{si}", "version", CONTRACT_VERSION), &reply)))
        leave_session(channel->session);
    if (error) {
        free(channel);
        return error;
    }
    int fd = reply_take_descriptor(&reply, "ready");

    channel->handle = field_number(reply.result, "channel");
    channel->serial = ++last_serial;
    list_init(&channel->ids);
    error = held_adopt(&channel->ready, fd);
    if (!error) {
        /* The program may have closed an older channel's descriptor itself. */
        destroy_channel(cm_channel_find(fd), fd);
        error = list_channel(channel, fd);
    }
    if (error)
        destroy_channel(channel, -1);
    return error ? error : fd;
}

int cm_channel_open(void)
{
    static pthread_once_t watching = PTHREAD_ONCE_INIT;

    pthread_once(&watching, watch_forks);
    cm_lock();
    int result = open_channel();

    /* That was the first sign that the older channels' daemon has gone. Another may have come. */
    if (result == -EIO)
        result = open_channel();
    cm_unlock();
    return result;
}

struct cm_channel *cm_channel_find(int fd)
{
    return map_get(&channels, fd);
}

bool cm_channel_exists(int fd)
{
    SCOPED_LOCK(&channels_lock);
    return cm_channel_find(fd);
}

bool cm_channel_close(int fd)
{
    cm_lock();
    struct cm_channel *channel = cm_channel_find(fd);
    bool found = channel;

    destroy_channel(channel, fd);
    cm_unlock();
    return found;
}

int cm_id_call(struct cm_session *session, const struct cm_id *id, const char *method,
               json_t *params, struct reply *reply)
{
    int error = connection_call(&session->connection, method,
                                field_add(params, "id", json_integer(id->handle)), reply);

    return error && session->connection.broken ? -ENODEV : error;
}

int cm_id_add(struct cm_channel *channel, struct cm_id *id)
{
    int error = map_add(&channel->session->ids, id->handle, id);

    list_init(&id->memberships);
    list_append(&channel->ids, &id->on_channel);
    if (error)
        cm_id_destroy(channel->session, id);
    return error;
}

void cm_id_destroy(struct cm_session *session, struct cm_id *id)
{
    cm_id_call(session, id, "cm.destroy", json_object(), NULL);
    free_id(session, id);
}
