/* Lets the library of `rnicctl check` stand in front of a verb, in a program that has loaded it. */
#pragma once

#include <stdatomic.h>

#include "base/guard.h"
#include "contract/check.h"
#include "queue/channel.h"
#include "verbs/verbs.h"

#pragma weak rnic_check_wrap

/* The functions that are given to CHECKED() take all of a verb's parameters, wanted or not. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static inline void checked_raise_event(struct ibv_cq *cq)
{
    channel_raise(cq_of(cq));
}

static inline struct ibv_mr *checked_register(struct ibv_pd *pd, void *address, size_t length)
{
    return mr_create(pd, address, length, (uintptr_t)address, IBV_ACCESS_LOCAL_WRITE);
}

static inline void *checked_verb(void *_Atomic *cache, const char *name, void *verb)
{
    static const struct check_services services = {
        guard_call,        checked_raise_event, channel_acknowledge,
        async_acknowledge, checked_register,    mr_destroy,
        query_gid};

    if (!rnic_check_wrap)
        return verb;
    if (!*cache)
        *cache = rnic_check_wrap(name, verb, &services);
    return *cache;
}

/* What to call for the verb `name`, which `function` implements. */
#define CHECKED(function, name)                                                                    \
    ({                                                                                             \
        static void *_Atomic wrapped;                                                              \
        (__typeof__(&(function)))checked_verb(&wrapped, name, function);                           \
    })
