/* Holds a mutex until the block ends. */
#pragma once

#include <pthread.h>

static inline void scoped_lock_end(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define SCOPED_LOCK(mutex)                                                                         \
    pthread_mutex_t *scoped_mutex __attribute__((cleanup(scoped_lock_end))) = (mutex);             \
    pthread_mutex_lock(scoped_mutex)
