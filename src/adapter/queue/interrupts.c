/* MSI-X vectors, each of which signals an eventfd that the client gave. */
#include "queue/interrupts.h"

#include <string.h>
#include <unistd.h>

#include "base/eventfd.h"
#include "base/log.h"

void interrupts_init(struct interrupts *interrupts, uint32_t count)
{
    interrupts->count = count;
    for (uint32_t vector = 0; vector < count; vector++)
        interrupts->fd[vector] = -1;
}

void interrupts_connect(struct interrupts *interrupts, uint32_t vector, int fd)
{
    if (interrupts->fd[vector] >= 0)
        close(interrupts->fd[vector]);
    interrupts->fd[vector] = fd;
}

void interrupts_disconnect_all(struct interrupts *interrupts)
{
    for (uint32_t vector = 0; vector < interrupts->count; vector++)
        interrupts_connect(interrupts, vector, -1);
}

void interrupts_raise(struct interrupts *interrupts, uint32_t vector)
{
    int fd = interrupts->fd[vector];
    int error = fd < 0 ? 0 : eventfd_signal(fd);

    if (!error)
        return;
    log_warning("vector %u is disconnected, because its eventfd takes no signal: %s", vector,
                strerror(-error));
    interrupts_connect(interrupts, vector, -1);
}
