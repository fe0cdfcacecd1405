/* Where a program's call enters the provider, and where its refusal is put on record. */
#pragma once

#include "context/context.h"

/* Records the refusal of the verb that is returning, unless that has been done. */
void seam_leave(struct ibv_device *const *device);

/* Makes the rest of the block the verb `name`, on a device of ours, or on NULL. */
#define IN_VERB(name, device)                                                                      \
    struct ibv_device *const in_verb __attribute__((cleanup(seam_leave), unused)) =                \
        (verb_begin(name), (device))

/* Has the verbs that the header calls through a new context, which may be NULL, pass here too. */
struct ibv_context *seam_wrap(struct ibv_context *base);

/*
 * Gives the verb EOPNOTSUPP. Libraries ask again for each object, so it is recorded only while
 * `*asked` is false, and never for librdmacm, which does without.
 */
void seam_refuse(atomic_bool *asked, const void *caller);

/* Follows a query of a GID, and passes its result on. Only a walk of the table expects gaps. */
int seam_note_gid(struct ibv_context *base, uint32_t index, int result);
