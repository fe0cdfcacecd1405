/*
 * What joins a device's engines: the directory that they read, the rings between them, and their
 * uplinks to the wire. Each program's context is a member, and so is the adapter's own engine,
 * which serves every doorbell page that has no context.
 */
#pragma once

#include "engine/rdma/objects.h"
#include "wire/wire.h"

struct fabric;
struct member;

struct fabric_setup {
    struct wire_setup wire; /* its loop, port and MAC */
    /* Takes an event, a fault or a WQE. Nothing in it has been checked but its kind. */
    void (*hear)(void *owner, struct member *member, const struct notice *notice);
    void *owner;
};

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
};

/* Becomes the loop's poller. Returns 0 or a negative errno. */
int fabric_create(const struct fabric_setup *setup, struct fabric **created);

/* Every context has been detached, and every queue pair removed. Harmless for NULL. */
void fabric_destroy(struct fabric *fabric);

struct wire *fabric_wire(const struct fabric *fabric);
const struct directory *fabric_directory(const struct fabric *fabric);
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
int fabric_attach(struct fabric *fabric, uint32_t page, uint32_t user, uint32_t process, int socket,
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

/* What the adapter's own engine shares. It has every key of the device. */
struct engine_host *fabric_host(struct fabric *fabric);

/* Publishes a queue pair, on the engine with this id, or with 0 on the next. Returns 0 or -ENOMEM.
 */
int fabric_add_qp(struct fabric_qp *qp, uint32_t engine);

/* Harmless for one that was not added. */
void fabric_remove_qp(struct fabric_qp *qp);

struct fabric_qp *fabric_find_qp(const struct fabric *fabric, uint32_t qpn);

/* What its engine says of it. */
struct qp_status fabric_qp_status(const struct fabric_qp *qp);
