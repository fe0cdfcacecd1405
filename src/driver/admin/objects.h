/* Verbs objects as JSON text, since a tree of 100,000 of them would take too long to build. */
#pragma once

#include <stdio.h>

#include "rdma/objects.h"

/* Writes the object's own members, each after a comma. Keys and addresses only with `secrets`. */
void object_write_members(FILE *out, const struct object *object, bool secrets);
