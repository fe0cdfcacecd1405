/* An engine's links to its peers: which are polled, who waits for room, and whom to wake. */
#pragma once

#include "base/agenda.h"
#include "base/map.h"
#include "engine/link/directory.h"
#include "engine/link/notice.h"
#include "engine/link/ring.h"

struct link {
    struct ring_end ring; /* open from the firmware's introduction until the peer has gone */
    uint32_t peer;
    int32_t process; /* the peer's, if it is our user's and we can name it; or 0 */
    bool unwritable; /* the kernel has refused us a store to that process */
    bool same_user;
    bool gone;
    bool refused; /* the firmware gives it no rings, so its traffic takes the uplink */
    bool used;    /* since the last links_rest() */

    uint32_t holders;       /* the table is one */
    struct list want_room;  /* struct agenda_waiter */
    struct list want_drain; /* until the reader has come to `drain_position` */
    uint64_t drain_position;
    uint64_t nudge_consumed;         /* where the reader was at the last links_nudge() */
    uint32_t nudges;                 /* calls of that since it moved */
    uint64_t seen_consumed, seen_ns; /* since when the reader has kept a datagram waiting there */
    struct list among_all, among_polled, among_unflushed;
};

struct links {
    /* Its owner sets these two. `frame` is NULL for one that cannot be. */
    void (*take)(struct links *links, struct link *link, struct arrived_frame *frame);
    void (*notify)(struct links *links, const struct notice *notice);
    uint32_t own;
    struct map by_peer;
    struct list all;    /* the first is the next that a poll glances at */
    struct list polled; /* every other has asked to be woken */
    struct list unflushed;
    bool unsettled; /* something has happened that the last links_rest() did not allow for */
};

void links_init(struct links *links, uint32_t own);
void links_clear(struct links *links);

/* The link to a peer, asked for if it is new, and held until link_put(). NULL with no memory. */
struct link *links_get(struct links *links, uint32_t peer);

/* Harmless for NULL. */
void link_put(struct link *link);

/* Gives a link its rings, or with no `fd` marks it as refused. Returns 0 or a negative errno. */
int links_open(struct links *links, const struct notice *notice, int fd);

/* Closes the links to engines that have gone, after taking what they left. */
void links_close_departed(struct links *links, const struct directory *directory);

/* As ring_reserve(). With false `waiter`, unless it is NULL, is woken when there may be room. */
bool link_reserve(struct links *links, struct link *link, struct roce_packet *packet,
                  struct agenda_waiter *waiter);

/* As ring_send(). The peer is sure to notice only after links_flush(). */
void link_send(struct links *links, struct link *link, const struct roce_packet *packet,
               uint16_t addresses, const struct route *route);

/* As link_send() without a route, in fewer instructions. */
void link_send_connected(struct links *links, struct link *link, const struct roce_packet *packet,
                         uint16_t addresses);

/* Whether the peer has read up to `position`. If not, `waiter` is woken when it has. */
bool link_await_reader(struct links *links, struct link *link, uint64_t position,
                       struct agenda_waiter *waiter);

/* Takes a bounded number of frames, and wakes those who have room now. True if it did either. */
bool links_poll(struct links *links);

/* Has the next polls include every link that has woken us. */
void links_look(struct links *links);

void links_flush(struct links *links);

/*
 * Asks the peers to wake us: all of them, or with `idle_only` those that a poll has no need to
 * look at. Returns false if there is work already.
 */
bool links_rest(struct links *links, enum ring_sleep sleep, bool idle_only);

/* Has the next links_flush() wake every peer that has anything unread. */
void links_insist(struct links *links);

/* Wakes the peers that have left a request unread since the last call. */
void links_nudge(struct links *links);
