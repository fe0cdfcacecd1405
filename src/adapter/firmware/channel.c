/* The hardware channel: the rings that carry requests to the PF and its responses back. */
#include "firmware/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "firmware/grudging.h"

/* Where a physical function's driver has to send its requests. */
enum {
    PF_TARGET_RQ = 0x51,
    PF_TARGET_CQ = 0x52,
};

struct channel_reply {
    struct channel *channel;
    struct list link;
    struct agenda_timer delay;
    uint32_t size;
    union message_buffer message;
};

/* There is no way to report a request that cannot be read, so the driver sees a timeout. */
static void halt(struct channel *channel, const char *what, int error)
{
    log_warning("the hardware channel has halted until it is established again: %s: %s", what,
                strerror(-error));
    channel->halted = true;
}

static void free_reply(struct channel_reply *reply)
{
    agenda_cancel_timer(&reply->channel->firmware->shared->loop->agenda, &reply->delay);
    list_remove(&reply->link);
    reply->channel->reply_count--;
    free(reply);
}

static void delay_ended(struct agenda_timer *timer)
{
    struct channel_reply *reply = container_of(timer, struct channel_reply, delay);
    struct channel *channel = reply->channel;

    list_remove(&reply->link);
    list_append(&channel->ready, &reply->link);
    agenda_schedule(&channel->firmware->shared->loop->agenda, &channel->task);
}

static void queue_reply(struct channel *channel, const union message_buffer *message,
                        const struct reply_plan *plan)
{
    struct channel_reply *reply = malloc(sizeof(*reply));

    if (!reply) {
        halt(channel, "keeping a response", -ENOMEM);
        return;
    }
    reply->channel = channel;
    reply->delay = (struct agenda_timer){.expired = delay_ended};
    reply->size = plan->truncate ? sizeof(struct mana_response) / 2 : message->response.header.size;
    memcpy(&reply->message, message, message->response.header.size);
    if (plan->mislabel)
        reply->message.response.header.slot ^= UINT16_MAX;
    list_append(plan->delay_ns ? &channel->late : &channel->ready, &reply->link);
    channel->reply_count++;
    if (plan->delay_ns)
        agenda_set_timer(&channel->firmware->shared->loop->agenda, &reply->delay,
                         clock_now_ns() + plan->delay_ns);
}

static bool is_physical(const struct channel *channel)
{
    return channel->firmware->shared->profile.device_id != MANA_PCI_DEVICE_VF;
}

/* Returns the request's size, or a negative errno. */
static int read_request(struct channel *channel, union message_buffer *request)
{
    struct wqe wqe;
    int error = wq_fetch(&channel->sq, &wqe);

    if (error)
        return error;

    uint64_t size = wqe_length(&wqe);
    struct mana_channel_oob oob;

    memcpy(&oob, wqe.bytes + sizeof(wqe.header), sizeof(oob));
    if (is_physical(channel) && (oob.target_rq != PF_TARGET_RQ || oob.target_cq != PF_TARGET_CQ))
        return -EDESTADDRREQ;
    if (size < sizeof(struct mana_request) || size > sizeof(*request))
        return -EMSGSIZE;
    error = wqe_copy(&wqe, &channel->firmware->shared->space, request, (uint32_t)size, MEMORY_READ);
    return error ? error : (int)size;
}

static void serve_request(struct channel *channel)
{
    static const uint32_t sent[MANA_CQE_DATA_WORDS];
    union message_buffer request = {.words = {0}};
    union message_buffer response;
    bool grudging = channel->firmware->shared->profile.grudging;

    if (grudging && (channel->reply_count || wq_is_empty(&channel->rq))) {
        halt(channel, "a request came before the last one's response, or a receive for its own",
             -EBUSY);
        return;
    }
    int size = read_request(channel, &request);
    int error = size < 0 ? size : cq_ring_write(&channel->cq, sent, channel->sq.queue.id, true);

    if (error) {
        halt(channel, "taking a request", error);
        return;
    }

    struct reply_plan plan =
        reply_faults_plan(&channel->firmware->faults, request.request.header.code);

    if (grudging && !plan.delay_ns)
        plan.delay_ns = grudging_delay_ns(channel->requests);
    channel->requests++;
    firmware_execute(channel->firmware, &request, (uint32_t)size, plan.status, &response);
    for (unsigned i = 0; i < plan.copies; i++)
        queue_reply(channel, &response, &plan);
}

static void give_reply(struct channel *channel, struct channel_reply *reply)
{
    uint32_t cqe[MANA_CQE_DATA_WORDS] = {0};
    struct wqe wqe;
    int error = wq_fetch(&channel->rq, &wqe);

    if (!error) {
        cqe[MANA_CHANNEL_CQE_POSITION] = wqe.position;
        cqe[MANA_CHANNEL_CQE_LENGTH] = (uint32_t)MIN(reply->size, wqe_length(&wqe));
        error = wqe_copy(&wqe, &channel->firmware->shared->space, &reply->message,
                         cqe[MANA_CHANNEL_CQE_LENGTH], MEMORY_WRITE);
    }
    if (!error)
        error = cq_ring_write(&channel->cq, cqe, channel->rq.queue.id, false);
    if (error)
        halt(channel, "writing a response", error);
    free_reply(reply);
}

static void run_channel(struct agenda_task *task)
{
    struct channel *channel = container_of(task, struct channel, task);
    struct resources *shared = channel->firmware->shared;
    uint32_t first_entry = channel->cq.producer;

    shared->loop->linger.source = &channel->score;
    while (!channel->halted && !wq_is_empty(&channel->sq) && channel->reply_count < CHANNEL_DEPTH &&
           channel->cq.producer - first_entry < CHANNEL_DEPTH)
        serve_request(channel);
    list_for_each_safe (reply, &channel->ready, struct channel_reply, link)
        if (!channel->halted && !wq_is_empty(&channel->rq))
            give_reply(channel, reply);
    if (channel->cq.producer != first_entry)
        cq_ring_notify(&channel->cq);
    if (!channel->halted && !wq_is_empty(&channel->sq) && channel->reply_count < CHANNEL_DEPTH)
        agenda_schedule(&shared->loop->agenda, task);
}

/* Makes a region of each ring's page. They are the caller's to destroy, even on failure. */
static int map_rings(struct dma_space *space, const struct mana_window *window,
                     struct dma_region *regions[MANA_WINDOW_RINGS])
{
    int error = 0;

    for (enum mana_window_ring i = 0; !error && i < MANA_WINDOW_RINGS; i++) {
        const uint64_t page = mana_window_ring(window, i);

        error = dma_region_create(space, MANA_PAGE_SIZE, 0, MANA_PAGE_SHIFT, 1, &regions[i]);
        if (!error)
            error = dma_region_add_pages(regions[i], &page, 1);
        const struct memory ring = dma_region_memory(regions[i]);

        if (!error && !memory_pointer(&ring, 0, MANA_PAGE_SIZE))
            error = -EFAULT;
    }
    return error;
}

/* After a failure the channel is left for channel_close(). */
static int open_rings(struct channel *channel, const struct mana_window *window)
{
    struct resources *shared = channel->firmware->shared;
    struct queue *const rings[] = {&channel->cq.queue, &channel->rq.queue, &channel->sq.queue};
    struct dma_region *regions[MANA_WINDOW_RINGS] = {NULL};
    int error = map_rings(&shared->space, window, regions);
    int eq_id = error ? error
                      : eq_create(&shared->queues, regions[MANA_WINDOW_EQ], DOORBELL_DRIVER_PAGE,
                                  window->vector);

    if (eq_id < 0) {
        for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
            dma_region_destroy(regions[i]);
        return eq_id;
    }
    channel->eq = eq_get(&shared->queues, (uint32_t)eq_id);
    channel->eq->device = MANA_DEVICE_CHANNEL;
    cq_ring_init(&channel->cq, dma_region_memory(regions[MANA_WINDOW_CQ]), MANA_PAGE_SIZE,
                 &channel->eq->ring);
    wq_init(&channel->rq, MANA_QUEUE_RQ, regions[MANA_WINDOW_RQ], shared->loop, &channel->task);
    wq_init(&channel->sq, MANA_QUEUE_SQ, regions[MANA_WINDOW_SQ], shared->loop, &channel->task);
    for (size_t i = 0; !error && i < ARRAY_SIZE(rings); i++)
        error = queues_add_new(&shared->queues, rings[i], DOORBELL_DRIVER_PAGE);
    return error;
}

static void announce(struct channel *channel)
{
    const uint32_t eq_id = channel->eq->ring.queue.id;
    const uint32_t values[] = {
        [MANA_CHANNEL_CQ_ID] = channel->cq.queue.id,
        [MANA_CHANNEL_RQ_ID] = channel->rq.queue.id,
        [MANA_CHANNEL_SQ_ID] = channel->sq.queue.id,
        [MANA_CHANNEL_DEPTH] = CHANNEL_DEPTH,
        [MANA_CHANNEL_MAX_REQUEST] = MANA_MESSAGE_MAX_SIZE,
        [MANA_CHANNEL_MAX_RESPONSE] = MANA_MESSAGE_MAX_SIZE,
        [MANA_CHANNEL_CQ_LIMIT] = QUEUE_CQ_ID_LIMIT,
        [MANA_CHANNEL_PD_ID] = WQ_BUS_PD,
        [MANA_CHANNEL_MEMORY_KEY] = WQ_BUS_KEY,
        [MANA_CHANNEL_TARGET_RQ] = PF_TARGET_RQ,
        [MANA_CHANNEL_TARGET_CQ] = PF_TARGET_CQ,
    };
    uint32_t last_key = is_physical(channel) ? MANA_CHANNEL_TARGET_CQ : MANA_CHANNEL_MEMORY_KEY;

    /* First, because the driver cannot ring the EQ until it knows the page. */
    eq_post(channel->eq, MANA_EQE_CHANNEL_EQ,
            MANA_PUT(MANA_EQE_EQ_ID, eq_id) | MANA_PUT(MANA_EQE_DOORBELL, DOORBELL_DRIVER_PAGE), 0);
    for (uint32_t key = MANA_CHANNEL_CQ_ID; key <= last_key; key++)
        eq_post(channel->eq, MANA_EQE_CHANNEL_DATA,
                MANA_PUT(MANA_EQE_KEY, key) | MANA_PUT(MANA_EQE_VALUE, values[key]), 0);
    eq_post(channel->eq, MANA_EQE_CHANNEL_DONE, 0, 0);
}

int channel_open(struct channel *channel, struct firmware *firmware,
                 const struct mana_window *window)
{
    if (channel->firmware)
        return -EBUSY;
    if (window->vector >= firmware->shared->interrupts.count)
        return -EINVAL;
    channel->firmware = firmware;
    channel->score.span_ns = LINGER_CALL_NS;
    agenda_task_init(&channel->task, run_channel);
    list_init(&channel->ready);
    list_init(&channel->late);

    int error = open_rings(channel, window);

    if (error) {
        channel_close(channel);
        return error;
    }
    channel->cq.armed = true;
    announce(channel);
    return 0;
}

void channel_close(struct channel *channel)
{
    struct queue *const rings[] = {&channel->sq.queue, &channel->rq.queue, &channel->cq.queue};

    if (!channel->firmware)
        return;
    list_splice(&channel->ready, &channel->late);
    list_for_each_safe (reply, &channel->ready, struct channel_reply, link)
        free_reply(reply);
    agenda_cancel_task(&channel->task);
    for (size_t i = 0; i < ARRAY_SIZE(rings); i++) {
        queues_remove(&channel->firmware->shared->queues, rings[i]);
        dma_region_destroy(rings[i]->memory.base);
    }
    if (channel->eq)
        eq_disable(channel->eq);
    eq_put(channel->eq);
    *channel = (struct channel){0};
}
