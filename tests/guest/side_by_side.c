/* Takes the self-test's steps on two devices in turn, with both open in one process. */
#include <err.h>
#include <stdlib.h>

#include "loop.h"

int main(int argc, char **argv)
{
    static bool (*const steps[])(struct loop *) = {
        open_device, register_memory, create_queues, connect_queue_pairs, try_send,
        try_write,   try_read,        try_interrupt, release_all,
    };
    static struct loop loops[2];

    if (argc != 5)
        errx(2, "usage: side-by-side DEVICE GID DEVICE GID");
    for (int i = 0; i < 2; i++) {
        loops[i].device = argv[1 + 2 * i];
        loops[i].gid_index = (uint8_t)strtoul(argv[2 + 2 * i], NULL, 10);
    }
    for (size_t step = 0; step < ARRAY_SIZE(steps); step++)
        for (struct loop *loop = loops; loop < loops + 2; loop++)
            if (!steps[step](loop))
                errx(1, "%s, step %zu: %s", loop->device, step, loop->detail);
    return 0;
}
