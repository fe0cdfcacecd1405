/* Establishes and destroys the hardware channel, and handles the events on its EQ. */
#include "gdma/command.h"
#include "gdma/eq.h"
#include "gdma/hwc_state.h"
#include "gdma/region.h"
#include "gdma/vectors.h"
#include "gdma/window.h"
#include "mana/gdma_commands.h"
#include "mana/queue.h"

#include <errno.h>
#include <stdlib.h>

#define REQUIRED_KEYS                                                                              \
    (MANA_BIT(MANA_CHANNEL_CQ_ID) | MANA_BIT(MANA_CHANNEL_RQ_ID) | MANA_BIT(MANA_CHANNEL_SQ_ID) |  \
     MANA_BIT(MANA_CHANNEL_MEMORY_KEY))

static void take_setting(struct hwc *hwc, uint32_t key, uint32_t value)
{
    switch (key) {
    case MANA_CHANNEL_CQ_ID:
        hwc->rings[MANA_WINDOW_CQ].id = value;
        break;
    case MANA_CHANNEL_RQ_ID:
        hwc->rings[MANA_WINDOW_RQ].id = value;
        break;
    case MANA_CHANNEL_SQ_ID:
        hwc->rings[MANA_WINDOW_SQ].id = value;
        break;
    case MANA_CHANNEL_DEPTH:
        hwc->most_depth = MAX(1, MIN(value, HWC_MAX_DEPTH));
        break;
    case MANA_CHANNEL_MAX_REQUEST:
        hwc->max_request = MIN(value, MANA_MESSAGE_MAX_SIZE);
        break;
    case MANA_CHANNEL_MEMORY_KEY:
        hwc->memory_key = value;
        break;
    case MANA_CHANNEL_TARGET_RQ:
        hwc->target_rq = value;
        break;
    case MANA_CHANNEL_TARGET_CQ:
        hwc->target_cq = value;
        break;
    default:
        return;
    }
    hwc->keys_seen |= MANA_BIT(key);
}

static void take_start_event(struct hwc *hwc, uint32_t type, uint32_t data)
{
    if (hwc->started.happened) {
        hwc->gdma->counters->impossible_entries++;
    } else if (type == MANA_EQE_CHANNEL_EQ) {
        hwc->rings[MANA_WINDOW_EQ].id = MANA_GET(MANA_EQE_EQ_ID, data);
        for (size_t i = 0; i < MANA_WINDOW_RINGS; i++)
            hwc->rings[i].doorbell_page = MANA_GET(MANA_EQE_DOORBELL, data);
    } else if (type == MANA_EQE_CHANNEL_DATA) {
        take_setting(hwc, MANA_GET(MANA_EQE_KEY, data), MANA_GET(MANA_EQE_VALUE, data));
    } else {
        task_signal(&hwc->started, 0);
    }
}

static void on_event(void *owner, const void *entry)
{
    struct hwc *hwc = owner;
    const struct mana_eqe *eqe = entry;
    uint8_t type = MANA_GET(MANA_EQE_TYPE, eqe->info);

    if (type >= MANA_EQE_CHANNEL_EQ && type <= MANA_EQE_CHANNEL_DONE)
        take_start_event(hwc, type, eqe->data[0]);
    else
        hwc->gdma->service_event(hwc->gdma, type, eqe->data[0]);
}

static int establish(struct hwc *hwc, struct refusal *why)
{
    uint64_t addresses[MANA_WINDOW_RINGS];

    for (size_t i = 0; i < MANA_WINDOW_RINGS; i++) {
        int error = gdma_queue_allocate(hwc->gdma, &hwc->rings[i], MANA_PAGE_SIZE, why);

        if (error)
            return error;
        hwc->rings[i].doorbell_page = GDMA_NO_DOORBELL;
        addresses[i] = bus_mapping_page(hwc->rings[i].memory, 0);
    }
    hwc->rings[MANA_WINDOW_EQ].device.type = MANA_DEVICE_CHANNEL;
    vectors_watch_eq(&hwc->rings[MANA_WINDOW_EQ], on_event, hwc);
    hwc->established = true;
    return window_establish(hwc->gdma, addresses, why);
}

static int await_settings(struct hwc *hwc, struct refusal *why)
{
    struct gdma *gdma = hwc->gdma;
    int error = task_wait_for(&hwc->started, gdma->start_timeout_ms);
    uint32_t page = hwc->rings[MANA_WINDOW_EQ].doorbell_page;

    if (error)
        return refuse(why, error, "the hardware channel's start-up events did not come in %u ms",
                      gdma->start_timeout_ms);
    if (page == GDMA_NO_DOORBELL || (hwc->keys_seen & REQUIRED_KEYS) != REQUIRED_KEYS)
        return refuse(why, -EPROTO,
                      "the hardware channel's start-up events left out a queue or key");
    if (hwc->max_request < sizeof(struct mana_verify_version_request))
        return refuse(why, -EPROTO, "the adapter takes requests of %u bytes, and we need %zu",
                      hwc->max_request, sizeof(struct mana_verify_version_request));
    if (bus_info(gdma->bus)->device_id == MANA_PCI_DEVICE_VF)
        hwc->target_rq = hwc->target_cq = 0;
    return gdma_check_doorbell(gdma, page, why);
}

int hwc_open(struct gdma *gdma, struct refusal *why)
{
    struct hwc *hwc = calloc(1, sizeof(*hwc));

    if (!hwc)
        return refuse_no_memory(why);
    /* What Linux assumes, for firmware that announces nothing. */
    *hwc = (struct hwc){.gdma = gdma, .most_depth = 1, .max_request = MANA_MESSAGE_MAX_SIZE};
    gdma->hwc = hwc;
    int error = establish(hwc, why);

    if (!error)
        error = await_settings(hwc, why);
    if (!error)
        error = dma_allocate(gdma, bus_daemon_context(gdma->bus),
                             2ULL * hwc->most_depth * MANA_MESSAGE_MAX_SIZE, &hwc->buffers, why);
    if (error)
        return error;
    return hwc_begin_receiving(hwc) ? refuse_no_memory(why) : 0;
}

int hwc_test(struct gdma *gdma, struct refusal *why)
{
    return eq_test(&gdma->hwc->rings[MANA_WINDOW_EQ], why);
}

uint32_t hwc_max_request(const struct gdma *gdma)
{
    return gdma->hwc->max_request;
}

void hwc_close(struct gdma *gdma)
{
    struct hwc *hwc = gdma->hwc;
    struct refusal why;

    if (!hwc)
        return;
    if (hwc->established && !gdma->broken && window_destroy(gdma, &why))
        gdma_fail(gdma, "%s", why.text);
    sd_event_source_disable_unref(hwc->watchdog);
    for (size_t i = 0; i < MANA_WINDOW_RINGS; i++)
        gdma_queue_close(&hwc->rings[i]);
    dma_release(gdma, hwc->buffers);
    gdma->hwc = NULL;
    free(hwc);
}
