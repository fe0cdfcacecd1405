/* The program's side of extension/copier.h: a thread that copies on the adapter's order. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "extension/copier.h"

struct copier {
    struct ext_copier *shared;
    pthread_t thread;
    bool running;
};

/* A hint for mapping the struct: a random address, far from all that a new program has mapped. */
void *copier_unlikely_address(void);

/* Publishes the struct and starts the thread. Without a thread the adapter copies by itself. */
void copier_start(struct copier *copier, struct ext_copier *shared);

/* Call it before the struct is unmapped. Harmless for a copier that is zeroed or stopped. */
void copier_stop(struct copier *copier);
