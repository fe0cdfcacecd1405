/* Finds the definitions in the C library that this one stands in front of. */
#pragma once

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

/* Defines `name`, with no version, under a name of ours that its headers do not redeclare. */
#define DEFINE(type, name, parameters)                                                             \
    EXPORTED type own_##name parameters __asm__(#name);                                            \
    type own_##name parameters

/* The next library's `name`, or NULL. `version` may be NULL. It is looked up once, into `cache`. */
static inline void *next_symbol(void *_Atomic *cache, const char *name, const char *version)
{
    void *symbol = atomic_load_explicit(cache, memory_order_relaxed);

    if (!symbol) {
        symbol = version ? dlvsym(RTLD_NEXT, name, version) : dlsym(RTLD_NEXT, name);
        atomic_store_explicit(cache, symbol, memory_order_relaxed);
    }
    return symbol;
}

/* The same as a pointer of the type of `function`, with a cache for each place of use. */
#define NEXT(function, name, version)                                                              \
    ({                                                                                             \
        static void *_Atomic cache;                                                                \
        (__typeof__(&(function)))next_symbol(&cache, name, version);                               \
    })
