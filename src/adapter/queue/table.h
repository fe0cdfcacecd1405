/* The inside of the table of queues, for this folder only. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "queue/queue.h"

struct queues {
    struct interrupts *interrupts;
    struct map by_type_and_id;
    uint32_t last_id[MANA_QUEUE_EQ + 1];
    uint32_t page_users[QUEUE_DOORBELL_PAGES];
    struct list eqs;
};
