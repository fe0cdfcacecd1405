/* Creates, tests and destroys event queues. */
#include "gdma/eq.h"

#include "gdma/command.h"
#include "gdma/vectors.h"
#include "mana/gdma_commands.h"
#include "mana/queue.h"

#define LOG2_THROTTLE 3 /* as Linux sends */

int eq_create(struct gdma *gdma, const struct eq_layout *layout, uint32_t *id, struct refusal *why)
{
    struct mana_create_queue_request request = {
        .request.device = layout->device->id,
        .type = MANA_QUEUE_EQ,
        .pd_id = layout->device->pd_id,
        .doorbell = layout->device->doorbell_page,
        .region = layout->region,
        .size = layout->size,
        .log2_throttle = LOG2_THROTTLE,
        .vector = layout->vector,
    };
    struct mana_create_queue_response response;
    int error = GDMA_CALL(gdma, MANA_CMD_CREATE_QUEUE, &request, &response, why);

    if (!error)
        *id = response.id;
    return error;
}

void eq_destroy(struct gdma *gdma, struct mana_device_id device, uint32_t id)
{
    struct mana_disable_queue_request request = {
        .request.device = device, .type = MANA_QUEUE_EQ, .id = id, .release = 1};

    GDMA_DESTROY(gdma, MANA_CMD_DISABLE_QUEUE, &request);
}

int eq_test(struct gdma_queue *eq, struct refusal *why)
{
    struct mana_test_eq_request request = {.request.device = eq->device, .eq_id = eq->id};

    eq->tested = (struct task_event){0};
    int error = GDMA_SEND(eq->gdma, MANA_CMD_TEST_EQ, &request, why);

    if (error)
        return error;
    error = task_wait_for(&eq->tested, eq->gdma->timeout_ms);
    return error ? refuse(why, error, "the test event for EQ %u did not come in %u ms", eq->id,
                          eq->gdma->timeout_ms)
                 : 0;
}

int eq_open(struct gdma *gdma, struct gdma_queue *eq, struct eq_layout layout,
            void (*handle)(void *owner, const void *eqe), void *owner, struct refusal *why)
{
    int error = gdma_queue_open(gdma, eq, layout.size, why);

    if (error)
        return error;
    layout.region = eq->region;
    eq->device = layout.device->id;
    eq->doorbell_page = layout.device->doorbell_page;
    error = eq_create(gdma, &layout, &eq->id, why);
    if (error)
        return error;
    eq->region = 0;
    vectors_watch_eq(eq, handle, owner);
    return eq_test(eq, why);
}

void eq_close(struct gdma_queue *eq)
{
    if (eq->handle) {
        /* As Linux does, to take the events still on their way. */
        eq_test(eq, NULL);
        list_remove(&eq->link);
        eq_destroy(eq->gdma, eq->device, eq->id);
    }
    gdma_queue_close(eq);
}
