/* Keeps the inlets in an epoll set, each for one packet at a time. */
#include "host/inlets.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "engine/rdma/sockets.h"
#include "engine/rdma/state.h"

void inlets_add(struct host *host, struct engine *engine, const struct notice *notice, int fd)
{
    if (!held_is_set(&host->inlets))
        held_adopt(&host->inlets, epoll_create1(EPOLL_CLOEXEC));
    if (fd >= 0 && !held_is_set(&host->inlets)) {
        close(fd);
        fd = -EMFILE;
    }
    sockets_add_inlet(engine, notice->gid, fd);
}

void inlets_watch(struct host *host, struct engine *engine)
{
    struct engine_sockets *sockets = engine->sockets;

    for (unsigned i = 0; sockets && i < sockets->inlet_count; i++) {
        struct inlet *inlet = &sockets->inlets[i];
        struct epoll_event event = {
            EPOLLIN | EPOLLONESHOT,
            {.u32 = engine_id_index(engine->links.own) * ENGINE_INLETS + i}};

        /* If it has fired, whoever clears this rings the bell afterwards, and we rest again. */
        if (atomic_load_explicit(&inlet->watched, memory_order_relaxed) ||
            atomic_exchange(&inlet->watched, true))
            continue;
        int set = held_fd(&host->inlets);

        if (epoll_ctl(set, EPOLL_CTL_MOD, inlet->socket.number, &event) < 0)
            epoll_ctl(set, EPOLL_CTL_ADD, held_fd(&inlet->socket), &event);
    }
}

unsigned inlets_collect(struct host *host, struct engine *woken[CONTEXT_ENGINES])
{
    struct epoll_event events[CONTEXT_ENGINES];
    int count = epoll_wait(held_fd(&host->inlets), events, CONTEXT_ENGINES, 0);

    for (int i = 0; i < count; i++) {
        woken[i] = host->shared.engines[events[i].data.u32 / ENGINE_INLETS];
        woken[i]->sockets->inlets[events[i].data.u32 % ENGINE_INLETS].watched = false;
    }
    return MAX(count, 0);
}
