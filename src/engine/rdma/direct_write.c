/*
 * Makes, uses and withdraws the offer of a page.
 *
 * Each store begins with a byte to the offer's anchor, a page at a random address, and the kernel
 * stops at the first failure. So nothing lands in a process that has closed the anchor, run
 * another program, or only inherited the id.
 */
#include "engine/rdma/direct_write.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/thread_state.h"
#include "engine/queue/lease.h"
#include "engine/rdma/keys.h"
#include "engine/rdma/queue_pair.h"

enum {
    OFFER_BYTES = 4096, /* the page that was just written, so the peer does not wait for a fault */
    REPEATS_TO_OFFER = 8,
};

#define ANCHOR_BITS 0x3fffffff0000ULL
#define STREAM_GAP_NS 700           /* writes that follow closer are faster by the ring */
#define REMINDER_NS (4 * NS_PER_MS) /* the target's counters are no later than this */
#define WRITER_WAIT_NS (10 * NS_PER_S)

static void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static size_t offset_in_page(const void *pointer)
{
    return (uintptr_t)pointer % (size_t)getpagesize();
}

static struct ring_offer *map_again(struct ring_offer *offer)
{
    size_t offset = offset_in_page(offer);
    char *pages = mremap((char *)offer - offset, 0, offset + sizeof(*offer), MREMAP_MAYMOVE);

    return pages == MAP_FAILED ? NULL : (struct ring_offer *)(pages + offset);
}

static void await_writer(const struct direct_write *direct)
{
    uint64_t deadline = clock_now_ns() + WRITER_WAIT_NS;
    pid_t writer;
    int cancel;

    direct->shared->anchor = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    /* One that is stopped or asleep is outside its system call, which would now fail. */
    while ((writer = direct->shared->writer) && clock_now_ns() < deadline &&
           strchr("RD?", thread_state(direct->link->process, writer)))
        sched_yield();
    pthread_setcancelstate(cancel, NULL);
}

/* It unmaps nothing, so that a thread that is unmapping memory can call it, or wait for it. */
static void close_offer(struct direct_write *direct)
{
    lock_take(&direct->closing);
    if (direct->open) {
        mprotect(direct->anchor, 1, PROT_NONE);
        await_writer(direct);
    }
    direct->open = false;
    direct->lease = NULL;
    lock_release(&direct->closing);
}

static void recall(struct lease *lease)
{
    int saved = errno;

    for (unsigned engines = lease->offering; engines; engines &= engines - 1) {
        struct direct_write *direct = &lease->host->engines[__builtin_ctz(engines)]->direct;

        if (direct->lease == lease)
            close_offer(direct);
    }
    errno = saved;
}

void direct_write_withdraw(struct engine *engine)
{
    struct direct_write *direct = &engine->direct;

    if (!direct->offered)
        return;
    size_t offset = offset_in_page(direct->shared);

    close_offer(direct);
    munmap(direct->anchor, 1);
    munmap((char *)direct->shared - offset, offset + sizeof(*direct->shared));
    link_put(direct->link);
    direct->offered = NULL;
    direct->repeats = 0;
}

void direct_write_withdraw_key(struct engine_host *host, uint32_t key)
{
    for (int i = 0; i < CONTEXT_ENGINES; i++) {
        if (host->engines[i] && host->engines[i]->direct.key == key)
            direct_write_withdraw(host->engines[i]);
    }
}

/* An unmapping either has made its hole by now, or waits for this and then recalls the offer. */
static void open_offer(struct engine *engine, struct lease *lease, const struct ring_terms *terms)
{
    struct direct_write *direct = &engine->direct;

    if (!lease || lease_enter(lease, pointer_to(terms->place), terms->length)) {
        lock_take(&direct->closing);
        direct->open = true;
        direct->lease = lease;
        direct->shared->terms = *terms;
        direct->shared->anchor = (uintptr_t)direct->anchor;
        lock_release(&direct->closing);
        if (lease) {
            lease->offering |= 1U << engine_id_index(engine->links.own);
            lease->recall = recall;
        }
    }
    lease_leave();
}

static void make_offer(struct engine_qp *qp, const struct engine_key *key, uint64_t address)
{
    struct direct_write *direct = &qp->engine->direct;
    struct lease *lease = key->spec.memory.lease;
    uint64_t base = (uintptr_t)key->spec.memory.base, anchor;
    uint64_t page = (base + address - key->spec.address) & -(uint64_t)OFFER_BYTES;
    uint64_t start = MAX(page, base), end = MIN(page + OFFER_BYTES, base + key->spec.length);

    direct_write_withdraw(qp->engine);
    direct->repeats = 0;
    /* A withdrawal needs a warning, and a /proc that speaks of our processes. */
    if ((lease && !lease->warned) || thread_state(getpid(), gettid()) != 'R' ||
        getrandom(&anchor, sizeof(anchor), GRND_NONBLOCK) != sizeof(anchor))
        return;
    anchor &= ANCHOR_BITS;
    direct->anchor = mmap(pointer_to(anchor), 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* If the address is in use, the next offer draws another. */
    if (direct->anchor != pointer_to(anchor) ||
        !(direct->shared = map_again(&qp->link->ring.in.control->offer))) {
        munmap(direct->anchor, 1);
        return;
    }
    madvise(direct->anchor, 1, MADV_DONTFORK);
    direct->offered = qp;
    direct->repeats = REPEATS_TO_OFFER;
    direct->key = key->spec.value;
    direct->link = qp->link;
    direct->link->holders++;
    open_offer(qp->engine, lease,
               &(struct ring_terms){qp->qpn, qp->attributes.peer_qpn, key->spec.value,
                                    qp->attributes.mtu, (uint32_t)(end - start),
                                    key->spec.address + (start - base), start});
}

void engine_offer_page(struct engine *engine)
{
    struct direct_write *direct = &engine->direct;
    struct direct_target latest = direct->latest;

    if (!latest.qpn)
        return;
    bool same = latest.qpn == direct->repeated.qpn &&
                latest.address / OFFER_BYTES == direct->repeated.address / OFFER_BYTES;

    direct->repeats = same ? direct->repeats + 1 : 0;
    direct->repeated = latest;
    direct->latest.qpn = 0;
    if (direct->repeats != REPEATS_TO_OFFER)
        return;
    struct engine_qp *qp = map_get(&engine->host->qps, latest.qpn);
    const struct engine_key *key = key_find(engine->host, latest.key);
    struct ext_fault fault;

    if (qp && qp->engine == engine && qp->type == QP_RC && qp_receives(qp) &&
        !qp->roce.responder.refusal && qp->link && qp->link->process && !qp->link->gone &&
        (qp->attributes.access & QP_ACCESS_WRITE) &&
        key_check(qp, qp->pd, &(struct mana_sge){latest.address, latest.key, 1},
                  MANA_ACCESS_REMOTE_WRITE, &fault) &&
        !key_is_window(key))
        make_offer(qp, key, latest.address);
}

/* The last aligned word goes last, as it does from the ring. */
static bool store(struct engine_qp *qp, uint64_t anchor, uint64_t place,
                  const struct roce_packet *write)
{
    /* gettid() is a system call. A forked child has another id, and other engines. */
    static _Thread_local struct {
        uint32_t engine;
        pid_t id;
    } thread;
    struct link *link = qp->link;
    struct ring_offer *offer = &link->ring.out.control->offer;
    size_t body =
        write->length - MIN(write->length, (place + write->length - 1) % sizeof(uint64_t) + 1);
    const struct iovec from[] = {{write->payload, 1}, {write->payload, write->length}};
    const struct iovec to[] = {{pointer_to(anchor), 1},
                               {pointer_to(place), body},
                               {pointer_to(place + body), write->length - body}};

    if (thread.engine != qp->engine->links.own)
        thread = (__typeof__(thread)){qp->engine->links.own, gettid()};
    atomic_store_explicit(&offer->writer, thread.id, memory_order_release);
    ssize_t stored =
        process_vm_writev(link->process, from, ARRAY_SIZE(from), to, ARRAY_SIZE(to), 0);

    atomic_store_explicit(&offer->writer, 0, memory_order_release);
    if (stored == 1 + (ssize_t)write->length)
        return true;
    atomic_compare_exchange_strong(&offer->anchor, &anchor, 0);
    link->unwritable = stored < 0 && errno != EFAULT;
    return false;
}

static void remind_readers(struct agenda_timer *timer)
{
    timer->expired = NULL;
    links_insist(&container_of(timer, struct engine, direct.reminder)->links);
}

void direct_write_try(struct engine_qp *qp, struct roce_packet *segment)
{
    const struct roce_requester *rq = &qp->roce.requester;
    struct direct_write *direct = &qp->engine->direct;
    const struct ring_offer *offer = &qp->link->ring.out.control->offer;
    uint64_t anchor = offer->anchor;
    /* Terms that are newer than the anchor are harmless, since that one has been unmapped. */
    const struct ring_terms terms = *(const volatile struct ring_terms *)&offer->terms;

    /* A connection's first request shows whether the peer agrees with its addresses and PSN. */
    if (!anchor || !qp->link->process || qp->link->unwritable ||
        qp->send_psn == qp->attributes.send_psn)
        return;
    /* Only a lone write, after all before it have been acknowledged, and on its first try. */
    if (segment->flags != (ROCE_ONLY | ROCE_ACK_REQUEST) || rq->unacked != rq->unsent ||
        !engine_wq_is_empty(&qp->sq) || segment->qpn != terms.qpn || qp->qpn != terms.source_qpn ||
        segment->rkey != terms.key || !segment->length ||
        segment->length > MIN(segment->mtu, terms.mtu) ||
        !range_contains(terms.address, terms.length, segment->address, segment->length) ||
        engine_now(qp->engine) - direct->stored_ns < STREAM_GAP_NS ||
        !store(qp, anchor, terms.place + (segment->address - terms.address), segment))
        return;
    segment->flags |= ROCE_PLACED;
    qp->placed = true;
    direct->stored_ns = clock_now_ns();
    if (!direct->reminder.expired) {
        direct->reminder.expired = remind_readers;
        agenda_set_timer(&qp->engine->agenda, &direct->reminder, direct->stored_ns + REMINDER_NS);
    }
}
