/* Keeps an engine's links, and moves frames through them in bounded steps. */
#include "engine/link/links.h"

#include <errno.h>
#include <stdlib.h>

enum {
    FRAMES_A_POLL = 32, /* from each link */
    BYTES_A_POLL = 128 << 10,
    WAITERS_A_POLL = 8,
    RELEASE_BYTES = 8 << 10, /* the writer gets the room of such a frame back at once */
    FEW_LINKS = 8,           /* so many are always polled, and fill their whole rings */
};

void links_init(struct links *links, uint32_t own)
{
    *links = (struct links){.own = own};
    list_init(&links->all);
    list_init(&links->polled);
    list_init(&links->unflushed);
}

void link_put(struct link *link)
{
    if (link && !--link->holders)
        free(link);
}

static void close_link(struct links *links, struct link *link)
{
    agenda_wake(&link->want_room, SIZE_MAX);
    agenda_wake(&link->want_drain, SIZE_MAX);
    list_remove(&link->among_all);
    list_remove(&link->among_polled);
    list_remove(&link->among_unflushed);
    map_remove(&links->by_peer, link->peer);
    ring_close(&link->ring);
    link->gone = true;
    link_put(link);
}

void links_clear(struct links *links)
{
    list_for_each_safe (link, &links->all, struct link, among_all)
        close_link(links, link);
    map_clear(&links->by_peer);
}

static struct link *add_link(struct links *links, uint32_t peer)
{
    struct link *link = calloc(1, sizeof(*link));

    if (!link || map_add(&links->by_peer, peer, link) < 0) {
        free(link);
        return NULL;
    }
    link->peer = peer;
    link->holders = 1;
    list_init(&link->want_room);
    list_init(&link->want_drain);
    list_init(&link->among_polled);
    list_init(&link->among_unflushed);
    list_append(&links->all, &link->among_all);
    return link;
}

struct link *links_get(struct links *links, uint32_t peer)
{
    struct link *link = map_get(&links->by_peer, peer);

    if (unlikely(!link) && (link = add_link(links, peer)))
        links->notify(links, &(struct notice){NOTICE_INTRODUCE, links->own, .peer = peer});
    if (link)
        link->holders++;
    return link;
}

static void keep_polling(struct links *links, struct link *link)
{
    link->used = true;
    if (unlikely(list_is_empty(&link->among_polled)))
        list_append(&links->polled, &link->among_polled);
}

static void flush_later(struct links *links, struct link *link)
{
    keep_polling(links, link);
    if (list_is_empty(&link->among_unflushed))
        list_append(&links->unflushed, &link->among_unflushed);
}

int links_open(struct links *links, const struct notice *notice, int fd)
{
    uint32_t peer = notice->peer;
    struct link *link = map_get(&links->by_peer, peer);

    if (!link && !(link = add_link(links, peer)))
        return -ENOMEM;
    if (fd < 0) {
        link->refused = !link->ring.mapping;
        agenda_wake(&link->want_room, SIZE_MAX);
        return 0;
    }
    struct ring_end ring;
    int error = ring_open(&ring, fd, links->own, peer);

    if (error)
        return error;
    /* The firmware sends another only when the peer never got the last. */
    ring_close(&link->ring);
    link->ring = ring;
    link->ring.frugal = peer != ENGINE_UPLINK && links->by_peer.count > FEW_LINKS;
    link->same_user = notice->same_user;
    link->process = (int32_t)notice->process;
    link->refused = false;
    keep_polling(links, link);
    links->unsettled = true;
    return 0;
}

static __attribute__((noinline)) void wake_peer(struct links *links, const struct link *link)
{
    links->notify(links, &(struct notice){NOTICE_WAKE, links->own, .peer = link->peer,
                                          .same_user = link->same_user});
}

static void flush_link(struct links *links, struct link *link)
{
    if (unlikely(ring_flush(&link->ring)))
        wake_peer(links, link);
}

void links_flush(struct links *links)
{
    while (!list_is_empty(&links->unflushed)) {
        struct link *link = container_of(links->unflushed.next, struct link, among_unflushed);

        list_remove(&link->among_unflushed);
        flush_link(links, link);
    }
}

static void wait_on(struct links *links, struct link *link, struct list *waiters,
                    struct agenda_waiter *waiter)
{
    if (link->ring.mapping) {
        ring_insist(&link->ring);
        flush_later(links, link);
    }
    agenda_wait(waiters, waiter);
    links->unsettled = true;
}

bool link_reserve(struct links *links, struct link *link, struct roce_packet *packet,
                  struct agenda_waiter *waiter)
{
    if (likely(link->ring.mapping && ring_reserve(&link->ring, packet)))
        return true;
    if (waiter && !link->gone)
        wait_on(links, link, &link->want_room, waiter);
    return false;
}

void link_send(struct links *links, struct link *link, const struct roce_packet *packet,
               uint16_t addresses, const struct route *route)
{
    ring_send(&link->ring, packet, addresses, route);
    flush_later(links, link);
}

__attribute__((flatten)) void link_send_connected(struct links *links, struct link *link,
                                                  const struct roce_packet *packet,
                                                  uint16_t addresses)
{
    link_send(links, link, packet, addresses, NULL);
}

bool link_await_reader(struct links *links, struct link *link, uint64_t position,
                       struct agenda_waiter *waiter)
{
    if (!link->ring.mapping || ring_consumed(&link->ring) >= MIN(position, link->ring.out.written))
        return true;
    link->drain_position = link->ring.out.written;
    wait_on(links, link, &link->want_drain, waiter);
    return false;
}

static void take_frames(struct links *links, struct link *link)
{
    uint32_t frames = 0, bytes = 0;

    do {
        struct arrived_frame frame;
        bool well_formed = ring_take(&link->ring, &frame);
        uint32_t length = frame.packet.length;

        if (likely(frame.packet.operation != FRAME_SKIP))
            links->take(links, link, well_formed ? &frame : NULL);
        if (length >= RELEASE_BYTES)
            ring_release(&link->ring);
        bytes += MIN(length, BYTES_A_POLL);
    } while (++frames < FRAMES_A_POLL && bytes < BYTES_A_POLL && ring_has_input(&link->ring));
    flush_later(links, link);
}

static bool room_has_come(struct link *link)
{
    return unlikely(!list_is_empty(&link->want_room)) && ring_has_room(&link->ring);
}

static bool has_drained(struct link *link)
{
    return unlikely(!list_is_empty(&link->want_drain)) &&
           ring_consumed(&link->ring) >= link->drain_position;
}

static bool has_work(struct link *link)
{
    return ring_has_input(&link->ring) || room_has_come(link) || has_drained(link);
}

static __attribute__((noinline)) void serve(struct links *links, struct link *link)
{
    if (ring_has_input(&link->ring))
        take_frames(links, link);
    /* A few at a time, since a ring has room for few, and thousands may wait. */
    if (room_has_come(link))
        agenda_wake(&link->want_room, WAITERS_A_POLL);
    if (has_drained(link))
        agenda_wake(&link->want_drain, SIZE_MAX);
}

/* A frame that is found here is taken some microseconds before its wake-up would find it. */
static void glance_at_another(struct links *links)
{
    struct link *link = container_of(links->all.next, struct link, among_all);

    list_remove(&link->among_all);
    list_append(&links->all, &link->among_all);
    if (link->ring.mapping && ring_has_input(&link->ring))
        keep_polling(links, link);
}

bool links_poll(struct links *links)
{
    bool worked = false;

    if (unlikely(links->by_peer.count > FEW_LINKS))
        glance_at_another(links);
    list_for_each (link, &links->polled, struct link, among_polled) {
        if (has_work(link)) {
            serve(links, link);
            worked = true;
        }
    }
    return worked;
}

void links_look(struct links *links)
{
    list_for_each (link, &links->all, struct link, among_all) {
        if (link->ring.mapping && list_is_empty(&link->among_polled) &&
            (link->ring.in.control->sleep == RING_AWAKE || has_work(link)))
            keep_polling(links, link);
    }
}

void links_close_departed(struct links *links, const struct directory *directory)
{
    list_for_each_safe (link, &links->all, struct link, among_all) {
        if (link->peer == ENGINE_UPLINK || directory_has_engine(directory, link->peer))
            continue;
        for (uint64_t end = link->ring.in.read + link->ring.size;
             link->ring.in.read < end && ring_has_input(&link->ring);)
            take_frames(links, link);
        close_link(links, link);
    }
}

static bool has_waiters(const struct link *link)
{
    return !list_is_empty(&link->want_room) || !list_is_empty(&link->want_drain);
}

bool links_rest(struct links *links, enum ring_sleep sleep, bool idle_only)
{
    bool many = links->by_peer.count > FEW_LINKS, idle = true;

    if (idle_only && !many)
        return true;
    links->unsettled &= idle_only;
    list_for_each (link, &links->all, struct link, among_all) {
        if (link->ring.mapping && !(idle_only && link->used))
            ring_ask_for_wake(&link->ring, sleep, has_waiters(link));
    }
    atomic_thread_fence(memory_order_seq_cst);
    list_for_each (link, &links->all, struct link, among_all) {
        bool used = link->used;

        link->used = false;
        if (link->ring.mapping && has_work(link)) {
            keep_polling(links, link);
            idle = false;
        } else if (many && !used && !has_waiters(link)) {
            list_remove(&link->among_polled);
        }
    }
    return idle;
}

void links_insist(struct links *links)
{
    list_for_each (link, &links->all, struct link, among_all) {
        if (link->ring.mapping && ring_consumed(&link->ring) < link->ring.out.written) {
            ring_insist(&link->ring);
            flush_later(links, link);
        }
    }
}

void links_nudge(struct links *links)
{
    list_for_each (link, &links->polled, struct link, among_polled) {
        struct ring_end *ring = &link->ring;

        if (ring->out.consumed >= ring->out.urgent || ring_consumed(ring) != link->nudge_consumed) {
            link->nudge_consumed = ring->out.consumed;
            link->nudges = 0;
        } else if (!link->nudges++ && link->peer != ENGINE_UPLINK) {
            wake_peer(links, link);
        }
    }
}
