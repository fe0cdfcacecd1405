/* The scripted function's hardware channel and event queues. They are always armed. */
#include "scripted/private.h"

#include "mana/queue.h"

#include <string.h>

enum {
    CHANNEL_CQ = 2,
    CHANNEL_RQ,
    CHANNEL_SQ,
    CHANNEL_KEY,
    EQS = 32,
};

struct entry_ring {
    uint8_t *start;
    uint32_t size, produced, vector;
};

static struct {
    struct entry_ring eqs[EQS], cq;
    const uint8_t *rq, *sq;
    uint32_t rq_posted, rq_used, sq_used;
} channel;

static void push(struct entry_ring *ring, uint32_t *words, uint32_t size)
{
    uint32_t entries = ring->size / size;

    words[size / 4 - 1] |=
        MANA_PUT(MANA_ENTRY_OWNER, mana_owner(entries + ring->produced, entries));
    memcpy(ring->start + (size_t)(ring->produced++ % entries) * size, words, size);
}

void script_event(uint32_t eq, uint8_t type, uint32_t data, uint32_t more_data)
{
    uint32_t words[] = {data, more_data, 0, type};

    if (eq >= EQS || !channel.eqs[eq].start)
        return;
    push(&channel.eqs[eq], words, sizeof(words));
    raise_vector(channel.eqs[eq].vector);
}

void script_completion(uint32_t info, uint32_t position, uint32_t length)
{
    uint32_t words[16] = {
        [MANA_CHANNEL_CQE_POSITION] = position, [MANA_CHANNEL_CQE_LENGTH] = length, [15] = info};

    if (!channel.cq.start)
        return;
    push(&channel.cq, words, sizeof(words));
    script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_COMPLETION, CHANNEL_CQ, 0);
}

void script_send(const struct reply *reply)
{
    struct mana_sge sge;

    if (channel.rq_used == channel.rq_posted)
        return;
    memcpy(&sge, channel.rq + channel.rq_used % MANA_PAGE_SIZE + 16, sizeof(sge));
    require(sge.key == CHANNEL_KEY && sge.length == MANA_MESSAGE_MAX_SIZE);
    memcpy(host_at(sge.address), &reply->message, MIN(reply->length, sge.length));
    script_completion(CHANNEL_RQ, channel.rq_used, reply->length);
    channel.rq_used += MANA_WQE_UNIT;
}

static void take_request(void)
{
    union message request = {0};
    struct reply reply = {0};
    struct mana_sge sge;

    memcpy(&sge, channel.sq + channel.sq_used % MANA_PAGE_SIZE + 32, sizeof(sge));
    channel.sq_used += 2 * MANA_WQE_UNIT;
    require(sge.key == CHANNEL_KEY && sge.length <= script.max_request);
    memcpy(&request, host_at(sge.address), sge.length);
    require(request.request.header.size == sge.length);
    script.codes[script.commands++ % SCRIPT_LOG_MAX] = request.request.header.code;
    script_completion(CHANNEL_SQ | MANA_CQE_IS_SQ, 0, 0);
    pf_serve(&request, &reply);
    if (script.after)
        script.after(&request, &reply);
    if (!reply.withheld)
        script_send(&reply);
}

void channel_ring(uint32_t doorbell, uint64_t value)
{
    uint32_t position = (uint32_t)MANA_GET(MANA_DOORBELL_POSITION, value);

    if (channel.rq && doorbell == MANA_DOORBELL_RQ)
        channel.rq_posted = position;
    while (channel.sq && doorbell == MANA_DOORBELL_SQ && channel.sq_used != position)
        take_request();
}

void channel_establish(const struct mana_window *window)
{
    const uint32_t settings[][2] = {
        {MANA_CHANNEL_CQ_ID, CHANNEL_CQ},   {MANA_CHANNEL_RQ_ID, CHANNEL_RQ},
        {MANA_CHANNEL_SQ_ID, CHANNEL_SQ},   {MANA_CHANNEL_MEMORY_KEY, CHANNEL_KEY},
        {MANA_CHANNEL_DEPTH, script.depth}, {MANA_CHANNEL_MAX_REQUEST, script.max_request},
    };

    channel_add_eq(host_at(mana_window_ring(window, MANA_WINDOW_EQ)), MANA_PAGE_SIZE, 0);
    channel.cq.start = host_at(mana_window_ring(window, MANA_WINDOW_CQ));
    channel.cq.size = MANA_PAGE_SIZE;
    channel.rq = host_at(mana_window_ring(window, MANA_WINDOW_RQ));
    channel.sq = host_at(mana_window_ring(window, MANA_WINDOW_SQ));
    script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_CHANNEL_EQ, SCRIPT_CHANNEL_EQ, 0);
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_CHANNEL_DATA,
                     MANA_PUT(MANA_EQE_KEY, settings[i][0]) | settings[i][1], 0);
    script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_CHANNEL_DONE, 0, 0);
}

uint32_t channel_add_eq(void *ring, uint32_t size, uint32_t vector)
{
    for (uint32_t id = SCRIPT_CHANNEL_EQ; id < EQS; id++) {
        if (!channel.eqs[id].start) {
            channel.eqs[id] = (struct entry_ring){.start = ring, .size = size, .vector = vector};
            return script.latest_eq = id;
        }
    }
    return 0;
}

bool channel_remove_eq(uint32_t id)
{
    if (id <= SCRIPT_CHANNEL_EQ || id >= EQS || !channel.eqs[id].start)
        return false;
    channel.eqs[id].start = NULL;
    return true;
}

void channel_reset(void)
{
    memset(&channel, 0, sizeof(channel));
}

unsigned int script_count(uint32_t code)
{
    unsigned int count = 0;

    for (unsigned int i = 0; i < MIN(script.commands, SCRIPT_LOG_MAX); i++)
        count += script.codes[i] == code;
    return count;
}
