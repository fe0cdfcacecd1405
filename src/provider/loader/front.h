/*
 * Declares a libibverbs export that serves our objects and hands all others to the system library.
 *
 * That library calls its own exports, so forwarded calls come back here: only the object can say
 * whose a call is.
 */
#pragma once

#include <errno.h>

#include "loader/checked.h"
#include "loader/next.h"
#include "loader/seam.h"
#include "loader/system.h"
#include "verbs/device.h"

/* The device of a verbs object. A context starts with its device, and the rest with a context. */
// clang-format off
#define OF(object) _Generic((object), struct ibv_device *: (object),                               \
    struct ibv_context *: ((struct ibv_context *)(object))->device,                                \
    default: (*(struct ibv_context **)(object))->device)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists

/* Begins the definition of `name` under the version node IBVERBS_`node`. */
#define EXPORT(type, name, node, parameters)                                                       \
    EXPORTED type front_##name parameters;                                                         \
    __asm__(".symver front_" #name ", " #name "@@IBVERBS_" #node);                                 \
    type front_##name parameters

/* The system library's `name`, as a pointer of the type of `function`, or NULL. */
#define SYSTEM_AS(function, name, version)                                                         \
    ({                                                                                             \
        static void *_Atomic cache;                                                                \
        (__typeof__(&(function)))system_symbol(&cache, name, version);                             \
    })

#define SYSTEM(name, node) SYSTEM_AS(front_##name, #name, "IBVERBS_" #node)

/* Evaluates `ours` as the verb `name`, by which the header may call an export that starts with _.
 */
#define SERVE(type, name, device, ours)                                                            \
    ({                                                                                             \
        IN_VERB(&#name[#name[0] == '_'], device);                                                  \
        (type)(ours);                                                                              \
    })

/* A call that every supported system library has. `ours` is evaluated if `device` is ours. */
#define FRONT(type, name, node, parameters, arguments, device, ours)                               \
    static type ours_##name parameters                                                             \
    {                                                                                              \
        return SERVE(type, name, device, ours);                                                    \
    }                                                                                              \
    EXPORT(type, name, node, parameters)                                                           \
    {                                                                                              \
        return (device_is_ours(device) ? CHECKED(ours_##name, #name)                               \
                                       : SYSTEM(name, node))arguments;                             \
    }

/* The same for a call that the system library may lack, and then gives `failure` and EOPNOTSUPP. */
#define NEWER(type, name, node, parameters, arguments, device, ours, failure)                      \
    EXPORT(type, name, node, parameters)                                                           \
    {                                                                                              \
        __typeof__(&front_##name) forward = device_is_ours(device) ? NULL : SYSTEM(name, node);    \
                                                                                                   \
        return device_is_ours(device) ? SERVE(type, name, device, ours)                            \
               : forward              ? forward arguments                                          \
                                      : (errno = EOPNOTSUPP, (type)(failure));                                  \
    }

/* The parameter and argument lists for up to six types. */
#define SEVENTH(a, b, c, d, e, f, chosen, ...) chosen
#define TAKE1(A) (A a)
#define TAKE2(A, B) (A a, B b)
#define TAKE3(A, B, C) (A a, B b, C c)
#define TAKE4(A, B, C, D) (A a, B b, C c, D d)
#define TAKE5(A, B, C, D, E) (A a, B b, C c, D d, E e)
#define TAKE6(A, B, C, D, E, F) (A a, B b, C c, D d, E e, F f)
#define PARAMETERS(...)                                                                            \
    SEVENTH(__VA_ARGS__, TAKE6, TAKE5, TAKE4, TAKE3, TAKE2, TAKE1, )(__VA_ARGS__)
#define ARGUMENTS(...)                                                                             \
    SEVENTH(__VA_ARGS__, (a, b, c, d, e, f), (a, b, c, d, e), (a, b, c, d), (a, b, c), (a, b),     \
            (a), )

/* A FRONT whose first argument is the object, and whose arguments all go to the function `ours`. */
#define PASS(type, name, node, ours, ...)                                                          \
    FRONT(type, name, node, PARAMETERS(__VA_ARGS__), ARGUMENTS(__VA_ARGS__), OF(a),                \
          ours ARGUMENTS(__VA_ARGS__))

/* A call that gives `failure` and EOPNOTSUPP for our objects too. */
#define REFUSED(type, name, node, failure, ...)                                                    \
    static atomic_bool asked_##name;                                                               \
    NEWER(type, name, node, PARAMETERS(__VA_ARGS__), ARGUMENTS(__VA_ARGS__), OF(a),                \
          (seam_refuse(&asked_##name, __builtin_return_address(0)), (type)(failure)), failure)

// NOLINTEND(bugprone-macro-parentheses)
