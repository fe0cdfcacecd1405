/* An engine's insides, shared by the files of this folder and by whoever runs it. */
#pragma once

#include <stdlib.h>

#include "base/clock.h"
#include "engine/link/links.h"
#include "engine/rdma/direct_write.h"
#include "engine/rdma/objects.h"
#include "extension/event.h"

struct engine {
    struct links links;
    struct agenda agenda;
    struct engine_host *host;
    struct port_counters *counters;
    uint64_t now_ns;     /* 0 until it is needed in this poll */
    uint32_t generation; /* the directory's, when departed peers were last looked for */
    uint32_t eager;      /* CQs and queue pairs for which even an ACK has to wake the host */
    void *_Atomic owner; /* the host's, to find its own record by */
    struct engine_sockets *sockets; /* NULL until it has one */
    struct list held_acks;          /* struct agenda_waiter */
    uint32_t hold_polls;            /* until those are sent */
    struct direct_write direct;
    struct map paths;          /* struct shared_path, by a hash of the peer's GID */
    struct map xrc_responders; /* by the SRQ's number and the receive queue pair's */
    struct list all_xrc_responders;
    unsigned spare_count;
    struct work_request *spares[256]; /* so that the data path rarely calls malloc() */
};

static inline uint64_t engine_now(struct engine *engine)
{
    return engine->now_ns ? engine->now_ns : (engine->now_ns = clock_now_ns());
}

static inline bool engine_has_flag(const struct engine *engine, enum directory_flag flag)
{
    return atomic_load_explicit(&engine->host->directory->flags, memory_order_relaxed) & flag;
}

/* Sets one of the flags that `eager` counts. */
static inline void engine_set_eager(struct engine *engine, bool *flag, bool eager)
{
    if (*flag == eager)
        return;
    *flag = eager;
    engine->links.unsettled |= eager && !engine->eager;
    engine->eager += eager ? 1 : -1;
}

static inline void engine_raise(struct engine *engine, enum ext_event event, uint32_t id)
{
    engine->host->notify(engine->host,
                         &(struct notice){NOTICE_EVENT, engine->links.own, .event = {event, id}});
}

/* The link that leads to a queue pair at an address: see links_get(). */
static inline struct link *engine_find_link(struct engine *engine, const uint8_t gid[16],
                                            uint32_t qpn)
{
    const struct directory *directory = engine->host->directory;
    uint32_t peer = directory_find_qp(directory, qpn).engine;
    bool direct = !engine_has_flag(engine, DIRECTORY_INTERCEPTS) &&
                  directory_has_engine(directory, peer) && directory_has_address(directory, gid);
    struct link *link = links_get(&engine->links, direct ? peer : ENGINE_UPLINK);

    if (likely(!link || !link->refused))
        return link;
    link_put(link);
    return links_get(&engine->links, ENGINE_UPLINK);
}
