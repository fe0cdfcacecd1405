/* The table of queues by id. */
#include "queue/queue.h"

#include <errno.h>
#include <sys/random.h>

#include "engine/link/directory.h"
#include "mana/rdma_commands.h"

/* An EQ's or CQ's counter runs over eight laps, which must fit a doorbell's 31 bits. */
#define RING_MAX_SIZE (1ULL << 31)

static const struct {
    uint32_t limit;
    uint32_t block;
} id_spaces[] = {
    [MANA_QUEUE_SQ] = {QUEUE_WQ_ID_LIMIT, MANA_QP_ID_BLOCK},
    /* The last block is left out: QP number 0xffffff means multicast. */
    [MANA_QUEUE_RQ] = {QUEUE_WQ_ID_LIMIT - MANA_QP_ID_BLOCK, MANA_QP_ID_BLOCK},
    [MANA_QUEUE_CQ] = {QUEUE_CQ_ID_LIMIT, 1},
    [MANA_QUEUE_EQ] = {QUEUE_EQ_ID_LIMIT, 1},
};

static uint64_t key_of(enum mana_queue_type type, uint32_t id)
{
    return (uint64_t)type << 32 | id;
}

int queues_init(struct queues *queues, struct interrupts *interrupts)
{
    uint32_t start;

    if (getrandom(&start, sizeof(start), 0) < 0)
        return -errno;
    *queues = (struct queues){.interrupts = interrupts};
    queues->last_id[MANA_QUEUE_RQ] = align_down(start % QUEUE_WQ_ID_LIMIT, MANA_QP_ID_BLOCK);
    list_init(&queues->eqs);
    return 0;
}

/* RQ ids are queue pair numbers, of which those a lap apart have one entry in the directory. */
static bool block_is_free(const struct queues *queues, enum mana_queue_type type, uint32_t first)
{
    uint32_t lap = type == MANA_QUEUE_RQ ? DIRECTORY_QPS * MANA_QP_ID_BLOCK : QUEUE_WQ_ID_LIMIT;

    for (first %= lap; first < QUEUE_WQ_ID_LIMIT; first += lap)
        for (uint32_t id = first; id < first + id_spaces[type].block; id++)
            if (queues_find(queues, type, id))
                return false;
    return true;
}

uint32_t queues_next_id(struct queues *queues, enum mana_queue_type type)
{
    uint32_t block = id_spaces[type].block;
    uint32_t limit = id_spaces[type].limit;
    uint32_t *id = &queues->last_id[type];

    for (uint32_t tried = block; tried < limit; tried += block) {
        *id = *id + block < limit ? *id + block : block;
        if (block_is_free(queues, type, *id))
            return *id;
    }
    return 0;
}

int queues_add(struct queues *queues, struct queue *queue)
{
    int error = map_add(&queues->by_type_and_id, key_of(queue->type, queue->id), queue);

    if (!error)
        queues->page_users[queue->doorbell_page]++;
    return error;
}

int queues_add_new(struct queues *queues, struct queue *queue, uint32_t doorbell_page)
{
    queue->id = queues_next_id(queues, queue->type);
    queue->doorbell_page = doorbell_page;
    return queue->id ? queues_add(queues, queue) : -ENOSPC;
}

void queues_remove(struct queues *queues, struct queue *queue)
{
    if (queues_find(queues, queue->type, queue->id) != queue)
        return;
    map_remove(&queues->by_type_and_id, key_of(queue->type, queue->id));
    queues->page_users[queue->doorbell_page]--;
}

struct queue *queues_find(const struct queues *queues, enum mana_queue_type type, uint32_t id)
{
    return map_get(&queues->by_type_and_id, key_of(type, id));
}

bool queue_region_is_ring(const struct dma_region *region, uint32_t trailer)
{
    uint64_t size = region->length - trailer;

    return region->first_offset == 0 && region->length > trailer && is_power_of_two(size) &&
           size >= MANA_RING_MIN_SIZE && size <= RING_MAX_SIZE;
}
