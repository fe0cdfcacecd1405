/* The table of JSON-RPC methods that the daemon's parts fill at start-up. */
#pragma once

#include <stddef.h>

struct call;

enum method_access {
    METHOD_ANYONE, /* whoever may connect: reading, and acting on the caller's own objects */
    METHOD_ADMIN,  /* root and the daemon's own user, judged by peer credentials */
};

struct method {
    const char *name; /* "noun.verb" */
    enum method_access access;
    /* Must see to it that the call is answered exactly once, now or later (service/call.h). */
    void (*handle)(struct call *call);
};

/* Adds methods, whose names must last. Returns 0, -ENOMEM, or -EEXIST for a name in use. */
int methods_add(const struct method *table, size_t count);

/* Returns the method with this name, or NULL. */
const struct method *method_find(const char *name);

/* Returns the method at this place in name order, or NULL past the last. */
const struct method *method_at(size_t index);

/* Forgets every method. */
void methods_clear(void);
