/* Keeps a record for each of the program's objects. */
#pragma once

#include "library/model.h"

/* Under the lock. Returns `size` zeroed bytes that start with an object, or NULL for no context. */
void *object_add(enum object_kind kind, size_t size, struct ibv_context *context, void *handle,
                 uint32_t number);

/* The rest are not under the lock. */

/* Returns an object's record, or NULL. */
void *object_find(const void *handle);

/* The provider's operations for a context that has ours. */
const struct verbs_context *object_operations(struct ibv_context *context);

/*
 * These two go around the provider's destroy, during which another thread may be given the same
 * handle. The second frees the record, or puts it back if `error`, which it returns.
 */
struct object *object_take(const void *handle);
int object_settle(struct object *object, int error);

/* Under the lock. Frees a record and what it holds. */
void object_free(struct object *object);
