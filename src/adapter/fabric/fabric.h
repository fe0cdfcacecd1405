/*
 * What joins a device's engines: the directory that they read, the rings between them, and their
 * uplinks to the wire. Each program's context is a member, and so is the adapter's own engine,
 * which serves every doorbell page that has no context.
 */
#pragma once

#include "base/clock.h"
#include "engine/link/ring.h"
#include "engine/rdma/objects.h"
#include "engine/wire/icrc.h"
#include "extension/vfio_user.h"
#include "wire/wire.h"

struct member;

/* Takes an event, a fault or a WQE. Nothing in it has been checked but its kind. */
typedef void fabric_hear_fn(void *owner, struct member *member, const struct notice *notice);

/* What the fabric knows of a queue pair. The firmware embeds it, and keeps the first four right. */
struct fabric_qp {
    uint32_t qpn;
    enum qp_type type;
    struct qp_attributes attributes; /* the path outlasts a reset, for packets still on their way */
    struct member *member;
    struct directory_qp entry;
    struct list unanswered; /* on its uplink's list, while a request waits there */
    uint32_t latest_psn;
    uint64_t latest_end;
    enum icrc_peer icrc_peer;
    struct inlet *inlet; /* that its packets are steered to, or NULL */
    struct list steered;
    uint32_t group_count;
    uint32_t xrc_domain;       /* of an XRC SRQ or receive queue pair */
    struct xrc_target *target; /* of the latter, from RTR on */
};

struct user {
    uint32_t id;
    uint32_t members;
    int bells_fd;
    struct bells *bells;
};

struct uplink {
    struct ring_end ring;
    struct member *member;
    struct list awake, unflushed; /* on the fabric's lists */
    struct list unanswered;       /* struct fabric_qp */
    struct agenda_timer watchdog;
    uint64_t seen_consumed, seen_ns; /* since when its reader has been there, with more to read */
};

struct member {
    struct fabric *fabric;
    struct list link; /* among the fabric's, until it is detached */
    uint32_t id;      /* of its first engine */
    uint32_t holders;
    uint32_t process;
    struct user *user;       /* NULL for the adapter's own, and once it is detached */
    struct loop_watch watch; /* its socket, or -1 */
    bool trusted;            /* it may be given inlets */
    bool hearing;            /* one of its notices is being handled */
    struct context_status *status;
    uint32_t engines;             /* how many have been given a queue pair */
    uint32_t next_engine;         /* to be given one */
    struct port_counters counted; /* its engines' totals, when they were last added to the sums */
    struct uplink *uplinks[CONTEXT_ENGINES];
    struct map introductions; /* by both engines' ids */
    struct map strangers;     /* by user: how many links that one's engines have to these */
    uint32_t first_free_word;
    uint64_t slots[CONTEXT_QPS / 64]; /* a bit for each that is taken in `status` */
};

/* What ICMP has said of an address. */
struct trouble {
    struct ext_fault fault;
    uint32_t heard_by; /* a member, which is believed only about itself; or 0 for the adapter */
    uint64_t at_ns;
};

enum {
    FABRIC_TROUBLES = 64,
};

struct fabric {
    fabric_hear_fn *hear;
    void *owner;
    struct loop *loop;
    struct wire *wire;
    struct directory *directory;
    int directory_fd;
    uint32_t address_users[DIRECTORY_ADDRESSES];
    struct steering *steerings[DIRECTORY_ADDRESSES]; /* NULL until one is needed */
    struct trouble troubles[FABRIC_TROUBLES];
    struct port_counters counters;
    struct map qps;   /* struct fabric_qp, by number */
    struct map users; /* by id */
    struct list members;
    struct list groups;
    uint32_t group_count;
    uint32_t xrc_held; /* packets that wait for their SRQ's turn */
    struct member *by_page[DIRECTORY_CONTEXTS];
    uint16_t last_serial;

    struct list waiting; /* introductions that have yet to be made */
    struct agenda_timer introduce;

    struct loop_poller poller;
    struct linger_score score;
    struct list awake, unflushed; /* uplinks */

    struct {
        struct engine_host host;
        struct engine *engine;
        struct agenda_task task;
        struct agenda_timer timer;
    } own;
};

/* `wire` has its loop, port and MAC. Becomes the loop's poller. Returns 0 or a negative errno. */
int fabric_open(struct fabric *fabric, struct wire_setup wire, fabric_hear_fn *hear, void *owner);

/* Every context has been detached, and every queue pair removed. */
void fabric_close(struct fabric *fabric);

void fabric_set_flag(struct fabric *fabric, enum directory_flag flag, bool on);

/* Returns 0, -ENOSPC, or the wire's refusal. An address counts how often it has been added. */
int fabric_add_address(struct fabric *fabric, const uint8_t gid[16]);

/* Returns 0 or -ENOENT. */
int fabric_remove_address(struct fabric *fabric, const uint8_t gid[16]);

/* Forgets the addresses, and zeroes the counters. */
void fabric_reset(struct fabric *fabric);

/* The sums of all members' counters and the wire's, as of now. */
const struct port_counters *fabric_counters(struct fabric *fabric);

/*
 * Makes the context that has a doorbell page a member, and welcomes it on `socket`, which this
 * takes even on failure. Contexts of one `user` can wake each other. Returns 0 or a negative errno.
 */
int fabric_attach(struct fabric *fabric, const struct ext_attach_context *context, int socket,
                  struct member **attached);

/* Tells the others that it has gone, and gives up the hold that attaching gave. */
void fabric_detach(struct member *member);

/* The member that serves a doorbell page, held until member_put(). */
struct member *fabric_get_member(struct fabric *fabric, uint32_t page);

/* Harmless for NULL. */
void member_put(struct member *member);

/* Takes the notices that have been sent so far: by one member, or by all. */
void member_hear_all(struct member *member);
void fabric_hear_all(struct fabric *fabric);

/* Takes its notices and its packets, so that a PF command comes after them. */
void member_catch_up(struct member *member);

/* The adapter's own engine if that is the member, or else NULL. It gets a turn after this handler.
 */
struct engine *member_engine(struct member *member);

/* Publishes a queue pair, on the engine with this id, or with 0 on the next. Returns 0 or -ENOMEM.
 */
int fabric_add_qp(struct fabric_qp *qp, uint32_t engine);

/* Follows a change to its attributes. `rerouted` says that its path is among them. */
void fabric_modify_qp(struct fabric_qp *qp, bool rerouted);

/* Gives a fault of EXT_FAULT_PEER_SILENT the reason that the network has given, if any. */
void fabric_explain_silence(const struct fabric_qp *qp, struct ext_fault *fault);

/* Attaching twice counts once. Returns 0, -ENOSPC past a limit, -ENOMEM, or the wire's refusal. */
int fabric_attach_group(struct fabric_qp *qp, const uint8_t gid[16]);

/* Returns 0 or -ENOENT. */
int fabric_detach_group(struct fabric_qp *qp, const uint8_t gid[16]);

/* Has an XRC receive queue pair follow its attributes into a state. Returns 0 or -ENOMEM. */
int fabric_modify_target(struct fabric_qp *qp, enum qp_state state);

/* Harmless for one that was not added. */
void fabric_remove_qp(struct fabric_qp *qp);

struct fabric_qp *fabric_find_qp(const struct fabric *fabric, uint32_t qpn);

/* What its engine says of it. */
struct qp_status fabric_qp_status(const struct fabric_qp *qp);

/* From here on, the calls between this folder's files. */

/* The attached member that has this engine, or NULL. */
static inline struct member *fabric_find_member(const struct fabric *fabric, uint32_t engine)
{
    struct member *member = fabric->by_page[engine_id_page(engine)];

    return member && engine - member->id < member->engines ? member : NULL;
}

/* fabric.c: adds to the sums what a member has counted since the last time. */
void fabric_collect_counters(struct member *member);

/* member.c: enters a member with its status, which it takes. NULL with no memory. */
struct member *member_create(struct fabric *fabric, uint32_t page, struct context_status *status);
void member_hear(struct member *member, const struct notice *notice);
void member_wake(struct member *member);

/* Whether a notice can be sent now. The adapter's own engine always takes one. */
bool member_has_room(const struct member *member);

/* Gives an engine the rings in `fd` to `peer`, or with -1 refuses them. False if that fails. */
bool member_give_link(struct member *member, uint32_t engine, uint32_t peer, bool same_user,
                      int fd);

/* The same for an inlet at an address. */
bool member_give_inlet(struct member *member, uint32_t engine, const uint8_t gid[16], int fd);

/* introductions.c */
void introductions_init(struct fabric *fabric);
void introductions_ask(struct member *member, uint32_t engine, uint32_t peer);
bool introductions_made(const struct member *member, uint32_t engine, uint32_t peer);

/* Forgets a member's, and wakes its peers to close their links. */
void introductions_forget(struct member *member);

/* own_engine.c: returns 0 or a negative errno. */
int own_engine_start(struct fabric *fabric);
void own_engine_stop(struct fabric *fabric);

/* uplink.c */
void uplinks_init(struct fabric *fabric);

/* An engine's uplink, made now if need be. NULL if it cannot be yet. */
struct uplink *uplink_get(struct member *member, uint32_t engine);
void uplink_wake(struct uplink *uplink);

/* Sends on all that is in it. Both are harmless for NULL. */
void uplink_drain(struct uplink *uplink);
void uplink_destroy(struct uplink *uplink);

/* Gives it a frame, which shows after uplinks_flush(). False, and counted, if there is no room. */
bool uplink_put(struct uplink *uplink, const struct route *route, const struct roce_packet *packet);

/* The wire's `deliver` and `delivered`. */
void uplinks_deliver(void *owner, const struct route *route, const struct roce_packet *packet);
void uplinks_flush(void *owner);

/* steering.c: a queue pair gets an inlet if it can have one, and otherwise uses its uplink. */
void steering_add_qp(struct fabric_qp *qp);
void steering_remove_qp(struct fabric_qp *qp);
void steering_follow_timeout(struct fabric_qp *qp);

/* Follows DIRECTORY_INTERCEPTS. */
void steering_apply(struct fabric *fabric);
void steering_hear(struct member *member, const struct notice *notice);
void steering_forget(struct member *member);
void steering_drop_address(struct fabric *fabric, uint32_t index);

/* groups.c */
void groups_deliver(struct fabric *fabric, const struct route *route, struct roce_packet packet);
void groups_forget(struct fabric_qp *qp);

/* xrc.c: takes a packet from the peer of a receive queue pair. */
void xrc_deliver(struct fabric_qp *qp, const struct roce_packet *packet);

/* Sends on an SRQ's answer. Returns the number of packets, or 0 if it may not go. */
unsigned xrc_answer(const struct fabric_qp *srq, struct roce_packet *packet);

/* An SRQ is going, and its number may be given to another. */
void xrc_forget_srq(const struct fabric_qp *srq);

/* troubles.c */
void troubles_note(struct fabric *fabric, uint32_t heard_by, const struct ext_fault *fault);

#define STOPPED_LOOK_NS (4 * NS_PER_MS)

/* stopped.c: an RC request has been put in an uplink, or has found it full. */
void stopped_watch(struct uplink *uplink, struct fabric_qp *qp, uint32_t psn);
void stopped_look(struct agenda_timer *watchdog);

/* How long a queue pair's program may take nothing before its peer is told to wait. */
uint64_t stopped_silence_allowed(const struct fabric_qp *qp);

/* The uplink's reader has taken nothing since then. Harmless for NULL. */
void stopped_since(struct uplink *uplink, uint64_t since_ns);
