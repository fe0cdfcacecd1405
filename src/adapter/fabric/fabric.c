/* The fabric's life, and what it publishes: flags, addresses and queue pairs. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/sealed_file.h"
#include "fabric/fabric.h"

static void intercept(void *fabric, bool on)
{
    fabric_set_flag(fabric, DIRECTORY_INTERCEPTS, on);
    steering_apply(fabric);
}

static void note_trouble(void *fabric, const struct ext_fault *trouble)
{
    troubles_note(fabric, 0, trouble);
}

int fabric_open(struct fabric *fabric, struct wire_setup wire, fabric_hear_fn *hear, void *owner)
{
    void *directory = NULL;

    *fabric = (struct fabric){.hear = hear, .owner = owner, .loop = wire.loop};
    list_init(&fabric->members);
    list_init(&fabric->groups);
    introductions_init(fabric);
    uplinks_init(fabric);
    fabric->directory_fd =
        sealed_file_create("rnic-directory", sizeof(struct directory), &directory);
    wire.directory = fabric->directory = directory;
    wire.counters = &fabric->counters;
    wire.deliver = uplinks_deliver;
    wire.delivered = uplinks_flush;
    wire.intercept = intercept;
    wire.troubled = note_trouble;
    wire.fabric = fabric;
    int error = directory ? wire_create(&wire, &fabric->wire) : fabric->directory_fd;

    if (error || (error = own_engine_start(fabric)))
        fabric_close(fabric);
    return error;
}

void fabric_close(struct fabric *fabric)
{
    own_engine_stop(fabric);
    for (uint32_t index = 0; index < DIRECTORY_ADDRESSES; index++)
        steering_drop_address(fabric, index);
    wire_destroy(fabric->wire);
    agenda_cancel_timer(&fabric->loop->agenda, &fabric->introduce);
    fabric->loop->poller = NULL;
    if (fabric->directory) {
        munmap(fabric->directory, sizeof(*fabric->directory));
        close(fabric->directory_fd);
    }
    map_clear(&fabric->qps);
    map_clear(&fabric->users);
}

void fabric_set_flag(struct fabric *fabric, enum directory_flag flag, bool on)
{
    struct directory *directory = fabric->directory;

    directory->flags = on ? directory->flags | flag : directory->flags & ~flag;
    directory->generation++;
}

static void set_address(struct fabric *fabric, uint32_t index, const uint8_t gid[16])
{
    struct directory *directory = fabric->directory;
    uint64_t halves[2];

    memcpy(halves, gid, sizeof(halves));
    directory->addresses[index][0] = halves[0];
    directory->addresses[index][1] = halves[1];
    directory->address_count = MAX(directory->address_count, index + 1);
    directory->generation++;
}

/* Linux adds a GID again when two of its entries are equal. */
int fabric_add_address(struct fabric *fabric, const uint8_t gid[16])
{
    int index = directory_find_address(fabric->directory, gid);

    if (index < 0) {
        while (++index < DIRECTORY_ADDRESSES && fabric->address_users[index])
            continue;
        int error = index < DIRECTORY_ADDRESSES ? wire_add_address(fabric->wire, gid) : -ENOSPC;

        if (error)
            return error;
        set_address(fabric, (uint32_t)index, gid);
    }
    fabric->address_users[index]++;
    return 0;
}

static void drop_address(struct fabric *fabric, uint32_t index)
{
    const uint64_t gid[2] = {fabric->directory->addresses[index][0],
                             fabric->directory->addresses[index][1]};

    fabric->address_users[index] = 0;
    steering_drop_address(fabric, index);
    set_address(fabric, index, (const uint8_t[16]){0});
    wire_remove_address(fabric->wire, (const uint8_t *)gid);
}

int fabric_remove_address(struct fabric *fabric, const uint8_t gid[16])
{
    int index = directory_find_address(fabric->directory, gid);

    if (index >= 0 && !--fabric->address_users[index])
        drop_address(fabric, (uint32_t)index);
    return index < 0 ? -ENOENT : 0;
}

void fabric_reset(struct fabric *fabric)
{
    for (uint32_t index = 0; index < DIRECTORY_ADDRESSES; index++) {
        if (fabric->address_users[index])
            drop_address(fabric, index);
    }
    fabric_counters(fabric);
    fabric->counters = (struct port_counters){0};
}

/* A total that has gone back adds nothing, so that the sums only rise. */
static uint64_t rise(uint64_t now, uint64_t before)
{
    return now > before && now - before < 1ULL << 56 ? now - before : 0;
}

void fabric_collect_counters(struct member *member)
{
    struct port_counters *sums = &member->fabric->counters, now = {0};

    for (uint32_t engine = 0; engine < member->engines; engine++) {
        const volatile struct port_counters *shared = &member->status->counters[engine];

        for (size_t i = 0; i < MANA_PORT_COUNTERS; i++)
            now.mana[i] += shared->mana[i];
        for (size_t i = 0; i < EXT_PORT_COUNTERS; i++)
            now.extended[i] += shared->extended[i];
    }
    for (size_t i = 0; i < MANA_PORT_COUNTERS; i++)
        sums->mana[i] += rise(now.mana[i], member->counted.mana[i]);
    for (size_t i = 0; i < EXT_PORT_COUNTERS; i++)
        sums->extended[i] += rise(now.extended[i], member->counted.extended[i]);
    member->counted = now;
}

const struct port_counters *fabric_counters(struct fabric *fabric)
{
    list_for_each (member, &fabric->members, struct member, link)
        fabric_collect_counters(member);
    wire_count_overflows(fabric->wire);
    return &fabric->counters;
}

/* In turn, so that threads that make queues of their own get engines of their own. */
static uint32_t next_engine(struct member *member)
{
    uint32_t index = member->user ? member->next_engine++ % CONTEXT_ENGINES : 0;

    member->engines = MAX(member->engines, index + 1);
    return member->id + index;
}

int fabric_add_qp(struct fabric_qp *qp, uint32_t engine)
{
    struct member *member = qp->member;

    while (member->first_free_word < ARRAY_SIZE(member->slots) &&
           member->slots[member->first_free_word] == UINT64_MAX)
        member->first_free_word++;
    if (member->first_free_word == ARRAY_SIZE(member->slots) ||
        map_add(&member->fabric->qps, qp->qpn, qp) < 0)
        return -ENOMEM;
    uint64_t *word = &member->slots[member->first_free_word];

    qp->entry = (struct directory_qp){engine ? engine : next_engine(member),
                                      .slot = member->first_free_word * 64 +
                                              (uint32_t)__builtin_ctzll(~*word)};
    *word |= *word + 1;
    list_init(&qp->unanswered);
    member->status->qps[qp->entry.slot] = (struct qp_status){0};
    directory_set_qp(member->fabric->directory, qp->qpn, qp->entry);
    return 0;
}

void fabric_modify_qp(struct fabric_qp *qp, bool rerouted)
{
    struct qp_status *status = &qp->member->status->qps[qp->entry.slot];

    if (rerouted) {
        status->source_port = qp->attributes.path.source_port;
        status->hop_limit = qp->attributes.path.hop_limit;
        status->traffic_class = qp->attributes.path.traffic_class;
        qp->icrc_peer = ICRC_PEER_NEW;
        steering_add_qp(qp);
    }
    steering_follow_timeout(qp);
}

/* A card acknowledges a message before its program sees it, however soon that program then ends. */
static void send_held_ack(const struct fabric_qp *qp)
{
    const struct qp_status status = fabric_qp_status(qp);
    const struct roce_packet ack = {
        .operation = ROCE_ACKNOWLEDGE,
        .flags = ROCE_ONLY,
        .syndrome = ROCE_ACK,
        .mtu = ROCE_MIN_MTU,
        .qpn = qp->attributes.peer_qpn,
        .psn = status.receive_psn - 1,
        .msn = status.receive_msn,
    };

    if (!status.holds_ack || qp->type != QP_RC || !qp->attributes.mtu ||
        directory_has_address(qp->member->fabric->directory, qp->attributes.path.destination_gid))
        return;
    wire_send(qp->member->fabric->wire, &qp->attributes.path, &ack);
    wire_flush(qp->member->fabric->wire);
}

void fabric_remove_qp(struct fabric_qp *qp)
{
    struct member *member = qp->member;

    if (!qp->entry.engine)
        return;
    if (qp->target)
        fabric_modify_target(qp, QP_RESET);
    if (qp->type == QP_XRC_SRQ)
        xrc_forget_srq(qp);
    groups_forget(qp);
    list_remove(&qp->unanswered);
    steering_remove_qp(qp);
    send_held_ack(qp);
    map_remove(&member->fabric->qps, qp->qpn);
    member->slots[qp->entry.slot / 64] &= ~(1ULL << qp->entry.slot % 64);
    member->first_free_word = MIN(member->first_free_word, qp->entry.slot / 64);
}

struct fabric_qp *fabric_find_qp(const struct fabric *fabric, uint32_t qpn)
{
    return map_get(&fabric->qps, qpn);
}

struct qp_status fabric_qp_status(const struct fabric_qp *qp)
{
    return *(const volatile struct qp_status *)&qp->member->status->qps[qp->entry.slot];
}
