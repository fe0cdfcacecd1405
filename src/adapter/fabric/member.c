/* A member's life, and the notices that pass between it and the firmware. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/futex.h"
#include "base/sealed_file.h"
#include "fabric/fabric.h"

enum {
    NOTICES_A_TURN = 64,
    NOTICES_A_CATCH_UP = 1024, /* more than a socket holds */
    /* Each unread link holds a descriptor in flight, and the kernel limits those for our user. */
    UNREAD_NOTICE_BYTES = 16 << 10,
};

static void put_user(struct fabric *fabric, struct user *user)
{
    if (--user->members)
        return;
    map_remove(&fabric->users, user->id);
    if (user->bells)
        munmap(user->bells, sizeof(*user->bells));
    if (user->bells_fd >= 0)
        close(user->bells_fd);
    free(user);
}

/* NULL sets errno. */
static struct user *get_user(struct fabric *fabric, uint32_t id)
{
    struct user *user = map_get(&fabric->users, id);

    if (!user && (user = malloc(sizeof(*user)))) {
        *user = (struct user){
            .id = id, .bells_fd = sealed_file_create("rnic-bells", sizeof(struct bells), NULL)};
        user->bells =
            user->bells_fd < 0 ? NULL : sealed_file_map(user->bells_fd, sizeof(struct bells), true);
    }
    if (!user)
        return NULL;
    if (user->members++ || (user->bells && map_add(&fabric->users, id, user) == 0))
        return user;
    int error = user->bells_fd < 0 ? -user->bells_fd : ENOMEM;

    put_user(fabric, user);
    errno = error;
    return NULL;
}

void member_wake(struct member *member)
{
    if (!member->user) {
        member_engine(member);
        return;
    }
    _Atomic uint32_t *bell = &member->user->bells->of_page[engine_id_page(member->id)].rings;

    atomic_fetch_add(bell, 1);
    futex_wake(bell);
}

static void pass_on_wake(struct member *member, const struct notice *notice)
{
    struct member *peer = fabric_find_member(member->fabric, notice->peer);

    if (notice->peer == ENGINE_UPLINK)
        uplink_wake(member->uplinks[engine_id_index(notice->engine)]);
    else if (peer && introductions_made(member, notice->engine, notice->peer))
        member_wake(peer);
}

void member_hear(struct member *member, const struct notice *notice)
{
    struct fabric *fabric = member->fabric;

    if (fabric_find_member(fabric, notice->engine) != member)
        return;
    if (notice->kind == NOTICE_WAKE)
        pass_on_wake(member, notice);
    else if (notice->kind == NOTICE_INTRODUCE)
        introductions_ask(member, notice->engine, notice->peer);
    else if (notice->kind == NOTICE_MISSTEERED)
        steering_hear(member, notice);
    else if (notice->kind == NOTICE_TROUBLE)
        troubles_note(fabric, member->id, &notice->fault);
    else if (notice->kind >= NOTICE_EVENT && notice->kind <= NOTICE_WQE)
        fabric->hear(fabric->owner, member, notice);
}

/* Its peers stop waiting for it as soon as its socket closes, whatever the daemon is doing. */
static void depart(struct member *member)
{
    struct fabric *fabric = member->fabric;

    if (member->watch.fd >= 0)
        loop_unwatch(fabric->loop, &member->watch);
    fabric->directory->contexts[engine_id_page(member->id)] = 0;
    fabric->directory->generation++;
    introductions_forget(member);
}

/* A read takes no descriptors, so any that a member sends are closed. */
static void hear_notices(struct member *member, int most)
{
    if (member->watch.fd < 0 || member->hearing)
        return;
    member->hearing = true;
    for (ssize_t size = 1; most-- && size > 0;) {
        struct notice notice;

        size = recv(member->watch.fd, &notice, sizeof(notice), MSG_DONTWAIT);
        if (size >= (ssize_t)sizeof(notice.kind) && (size_t)size == notice_size(&notice))
            member_hear(member, &notice);
        else if (size == 0)
            depart(member);
    }
    member->hearing = false;
}

static void readable(struct loop_watch *watch, uint32_t events UNUSED)
{
    hear_notices(container_of(watch, struct member, watch), NOTICES_A_TURN);
}

void member_hear_all(struct member *member)
{
    hear_notices(member, NOTICES_A_CATCH_UP);
}

void member_catch_up(struct member *member)
{
    member_hear_all(member);
    for (uint32_t i = 0; i < member->engines; i++)
        uplink_drain(member->uplinks[i]);
}

void fabric_hear_all(struct fabric *fabric)
{
    list_for_each (member, &fabric->members, struct member, link)
        member_hear_all(member);
}

bool member_has_room(const struct member *member)
{
    struct pollfd socket = {member->watch.fd, POLLOUT, 0};

    return !member->user || (poll(&socket, 1, 0) == 1 && socket.revents == POLLOUT);
}

static int send_notice(struct member *member, const struct notice *notice,
                       const struct descriptors *fds)
{
    ssize_t sent = descriptors_send(member->watch.fd,
                                    &(struct iovec){(void *)notice, notice_size(notice)}, 1, fds);

    return sent < 0 ? (int)sent : 0;
}

bool member_give_link(struct member *member, uint32_t engine, uint32_t peer, bool same_user, int fd)
{
    struct notice notice;

    memset(&notice, 0,
           sizeof(notice)); /* an initializer may leave our stack in the rest of the union */
    notice.kind = NOTICE_LINK;
    notice.engine = engine;
    notice.peer = peer;
    notice.same_user = same_user;
    notice.process = same_user ? fabric_find_member(member->fabric, peer)->process : 0;
    if (!member->user)
        return engine_link(member_engine(member), &notice, fd) == 0;
    return send_notice(member, &notice, &(struct descriptors){.fd = {fd}, .count = fd >= 0}) == 0;
}

bool member_give_inlet(struct member *member, uint32_t engine, const uint8_t gid[16], int fd)
{
    struct notice notice;

    memset(&notice, 0, sizeof(notice));
    notice.kind = NOTICE_INLET;
    notice.engine = engine;
    memcpy(notice.gid, gid, sizeof(notice.gid));
    return send_notice(member, &notice, &(struct descriptors){.fd = {fd}, .count = 1}) == 0;
}

struct member *member_create(struct fabric *fabric, uint32_t page, struct context_status *status)
{
    struct member *member = aligned_alloc(_Alignof(struct member), sizeof(*member));

    if (!member) {
        munmap(status, sizeof(*status));
        return NULL;
    }
    fabric->last_serial += 1 + (fabric->last_serial == UINT16_MAX);
    *member = (struct member){.fabric = fabric,
                              .id = engine_id(fabric->last_serial, page, 0),
                              .holders = 1,
                              .watch = {-1, readable},
                              .status = status};
    list_append(&fabric->members, &member->link);
    fabric->by_page[page] = member;
    fabric->directory->contexts[page] = member->id;
    return member;
}

static int welcome(struct member *member, uint32_t user, int status_fd)
{
    struct fabric *fabric = member->fabric;
    const int room = UNREAD_NOTICE_BYTES;
    struct notice notice;

    member->user = get_user(fabric, user);
    if (!member->user ||
        setsockopt(member->watch.fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)) < 0)
        return -errno;
    memset(&notice, 0, sizeof(notice));
    notice.kind = NOTICE_WELCOME;
    notice.engine = member->id;
    notice.process = member->process;
    int error = send_notice(
        member, &notice,
        &(struct descriptors){.fd = {fabric->directory_fd, status_fd, member->user->bells_fd},
                              .count = 3});

    return error ? error : loop_watch(fabric->loop, &member->watch, EPOLLIN);
}

int fabric_attach(struct fabric *fabric, const struct ext_attach_context *context, int socket,
                  struct member **attached)
{
    uint32_t page = context->doorbell_page;
    int fd = page >= DIRECTORY_CONTEXTS ? -EINVAL
             : fabric->by_page[page]
                 ? -EEXIST
                 : sealed_file_create("rnic-status", sizeof(struct context_status), NULL);
    struct context_status *status = fd < 0 ? NULL : sealed_file_map(fd, sizeof(*status), true);
    struct member *member = status ? member_create(fabric, page, status) : NULL;
    int error = MIN(fd, 0);

    if (member) {
        member->watch.fd = socket;
        member->process = context->process;
        member->trusted = context->trusted;
        error = welcome(member, context->user, fd);
    } else {
        close(socket);
        error = error ? error : -ENOMEM;
    }
    if (fd >= 0)
        close(fd);
    if (!error)
        *attached = member;
    else if (member)
        fabric_detach(member);
    return error;
}

void fabric_detach(struct member *member)
{
    struct fabric *fabric = member->fabric;
    uint32_t page = engine_id_page(member->id);

    member_catch_up(member);
    fabric_collect_counters(member);
    list_remove(&member->link);
    fabric->by_page[page] = NULL;
    depart(member);
    steering_forget(member);
    for (uint32_t i = 0; i < member->engines; i++) {
        uplink_destroy(member->uplinks[i]);
        member->uplinks[i] = NULL;
    }
    if (member->watch.fd >= 0)
        close(member->watch.fd);
    member->watch.fd = -1;
    if (member->user)
        put_user(fabric, member->user);
    member->user = NULL;
    member_put(member);
}

struct member *fabric_get_member(struct fabric *fabric, uint32_t page)
{
    struct member *member = fabric->by_page[fabric->by_page[page] ? page : 0];

    member->holders++;
    return member;
}

void member_put(struct member *member)
{
    if (!member || --member->holders)
        return;
    munmap(member->status, sizeof(*member->status));
    free(member);
}
