/* A socket for control requests, as lines of JSON, for when the vfio-user client is QEMU. */
#pragma once

#include "base/lines.h"
#include "pci/function.h"
#include "pci/listener.h"

/* All zeros is closed. It has one client: a new one takes the place of the last. */
struct control {
    struct function *function;
    struct listener listener;
    struct loop_watch client; /* in use if its `ready` is set */
    struct line_reader reader;
};

/* Logs any failure, and returns 0 or a negative errno. */
int control_open(struct control *control, struct function *function, const char *path);
void control_close(struct control *control);
