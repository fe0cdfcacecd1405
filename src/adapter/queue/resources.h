/* What every part of the function draws on. It outlives them all. */
#pragma once

#include "loop/loop.h"
#include "queue/interrupts.h"
#include "queue/profile.h"
#include "queue/queue.h"

struct resources {
    struct loop *loop;
    struct interrupts interrupts;
    struct dma_space space;
    struct dma_regions regions;
    struct queues queues;
    uint8_t mac[6]; /* of the first vPort */
    struct profile profile;
};
