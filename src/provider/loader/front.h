/*
 * Declares a libibverbs export that serves our objects and hands all others to the system library.
 *
 * That library calls its own exports, so forwarded calls come back here: only the object can say
 * whose a call is.
 */
#pragma once

#include <errno.h>

#include "loader/next.h"
#include "verbs/device.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists

/* Begins the definition of `name` under the version node IBVERBS_`node`. */
#define EXPORT(type, name, node, parameters)                                                       \
    EXPORTED type front_##name parameters;                                                         \
    __asm__(".symver front_" #name ", " #name "@@IBVERBS_" #node);                                 \
    type front_##name parameters

#define SYSTEM(name, node) NEXT(front_##name, #name, "IBVERBS_" #node)

/* A call that every supported system library has. `ours` is evaluated if `device` is ours. */
#define FRONT(type, name, node, parameters, arguments, device, ours)                               \
    EXPORT(type, name, node, parameters)                                                           \
    {                                                                                              \
        return device_is_ours(device) ? (type)(ours) : SYSTEM(name, node) arguments;               \
    }

/* The same for a call that the system library may lack, and then gives `failure` and EOPNOTSUPP. */
#define NEWER(type, name, node, parameters, arguments, device, ours, failure)                      \
    EXPORT(type, name, node, parameters)                                                           \
    {                                                                                              \
        __typeof__(&front_##name) forward = SYSTEM(name, node);                                    \
                                                                                                   \
        return device_is_ours(device) ? (type)(ours)                                               \
               : forward              ? forward arguments                                          \
                                      : (errno = EOPNOTSUPP, (type)(failure));                                  \
    }

/* A call that gives `failure` and EOPNOTSUPP for our objects too. */
#define REFUSED(type, name, node, parameters, arguments, device, failure)                          \
    NEWER(type, name, node, parameters, arguments, device, (errno = EOPNOTSUPP, (type)(failure)),  \
          failure)

// NOLINTEND(bugprone-macro-parentheses)
